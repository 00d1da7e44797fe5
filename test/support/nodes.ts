import { execFileSync } from 'node:child_process';
import { delimiter } from 'node:path';

/** This Node, and those whose programs `TOOLGATE_NODES` lists as `PATH` would. */
export const nodes = [process.execPath, ...(process.env.TOOLGATE_NODES ?? '').split(delimiter)]
  .filter(Boolean)
  .map((program) => {
    const version = execFileSync(program, ['-p', 'process.versions.node']).toString().trim();
    return { program, version, major: parseInt(version) };
  });
