// The entry point of every child process: it lets the parent call one module's exports.
import { inspect } from 'node:util';

type Exports = Record<string, (...args: unknown[]) => unknown>;

const loading = import(process.argv[2]!) as Promise<Exports>;

process.on('disconnect', () => process.exit());
process.on('message', ({ id, name, args }: { id: number; name: string; args: unknown[] }) => {
  loading
    .then((exports) => exports[name]!(...args))
    .then(
      (value) => process.send!({ id, value }),
      (error: unknown) => process.send!({ id, error: inspect(error) }),
    );
});
