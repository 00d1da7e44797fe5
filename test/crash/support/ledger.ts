import { appendFileSync, readFileSync } from 'node:fs';

/** Microseconds on a clock that all processes of a machine share. */
export const machineTime = () => Number(process.hrtime.bigint() / 1000n);

/** What the outside world saw: a file that every process appends to, and Toolgate never touches. */
export class Ledger {
  constructor(readonly path: string) {
    appendFileSync(path, '');
  }

  /** The leading newline keeps a line that a kill cut short from swallowing the next one. */
  add(entry) {
    appendFileSync(this.path, `\n${JSON.stringify(entry)}`, { flush: true });
  }

  read(type = 'write') {
    return readFileSync(this.path, 'utf8')
      .split('\n')
      .filter((line) => line.endsWith('}'))
      .map((line) => JSON.parse(line))
      .filter((entry) => entry.type === type);
  }
}
