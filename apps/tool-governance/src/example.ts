import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { chooseModel } from './model.js';
import { Scenarios, type Print } from './scenarios.js';

/** Starts the application, plays the scenarios and shuts down. */
export async function runExample(env: NodeJS.ProcessEnv, print: Print): Promise<void> {
  const model = chooseModel(env);
  print(`The model is ${model.description}.`);
  const app = await NestFactory.createApplicationContext(AppModule.on(model), {
    logger: ['warn', 'error'],
    abortOnError: false,
  });
  try {
    await app.get(Scenarios).play(print);
  } finally {
    await app.close();
  }
}
