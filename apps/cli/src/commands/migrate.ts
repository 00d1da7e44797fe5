import { defineCommand } from '../command.js';
import { DATABASE_OPTIONS, locateDatabase } from '../database.js';
import { print } from '../output.js';

export const migrate = defineCommand({
  options: DATABASE_OPTIONS,
  notes: 'It needs no secret, and is safe to repeat.',
  async run(values) {
    const { name, store } = await locateDatabase(values);
    await store.open();
    await store.close();
    await print(`The store at ${name} is up to date.`);
  },
});
