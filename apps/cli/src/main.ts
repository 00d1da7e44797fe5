#!/usr/bin/env node
import { run } from './cli.js';
import { flush } from './output.js';

void run(process.argv.slice(2)).then(async (exitCode) => {
  await flush();
  // An application that a command has loaded may hold timers and sockets open.
  process.exit(exitCode);
});
