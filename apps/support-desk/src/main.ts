import { ValidationPipe } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestExpressApplication } from '@nestjs/platform-express';
import type { NextFunction, Request, Response } from 'express';
import { AppModule } from './app.module.js';
import { model } from './model/choose-model.js';
import { SUGGESTIONS } from './support/suggestions.js';

const app = await NestFactory.create<NestExpressApplication>(AppModule, {
  bodyParser: false,
  logger: ['warn', 'error'],
});
// Anyone can sign in to the demo, so other sites are kept out: no forms, and no other host names.
app.useBodyParser('json');
app.use((request: Request, response: Response, next: NextFunction) =>
  ['127.0.0.1', 'localhost'].includes(request.hostname) ? next() : response.sendStatus(403),
);
app.useGlobalPipes(new ValidationPipe()).enableShutdownHooks();
await app.listen(process.env.PORT ?? 3000, '127.0.0.1');

console.log(`
The support desk is at ${await app.getUrl()}
Model: ${model.label}
To choose one, set OPENAI_API_KEY, ANTHROPIC_API_KEY, or OPENAI_BASE_URL and MODEL.

Sign in as the demo customer, and try:
${SUGGESTIONS.map(({ message, outcome }) => `  ${message.padEnd(32)}${outcome}`).join('\n')}

While the large refund waits, close the page or restart this server. Then open the console as the
demo manager and approve it: the answer arrives in the chat. To start afresh, delete .toolgate/.
`);
