import { ToolgateException } from 'toolgate';
import { runExample } from './example.js';

runExample(process.env, console.log).catch((error: unknown) => {
  console.error(error instanceof ToolgateException ? `${error.name}: ${error.message}` : error);
  process.exitCode = 1;
});
