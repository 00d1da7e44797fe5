import { parseArgs } from 'node:util';
import { CliError, type Command, type Options, type Values } from './command.js';
import { COMMANDS, type ListedCommand } from './commands.js';
import { print, table, warn } from './output.js';

/** 1 is kept for a command that ran, and found something wrong or left work undone. */
const COULD_NOT_RUN = 2;

const usageOf = ({ name, argument }: ListedCommand) => (argument ? `${name} <${argument}>` : name);

const OVERVIEW = `Usage: toolgate <command> [options]

${table(
  COMMANDS.map((command) => [usageOf(command), command.summary]),
  '  ',
)}

Run toolgate <command> --help for its options.
Exit codes: 0 done, 1 a check failed or work was left, 2 the command could not run.`;

function helpOf(command: ListedCommand & Command): string {
  const options = Object.entries(command.options).map(([name, { value, help }]) => [
    value ? `--${name} <${value}>` : `--${name}`,
    help,
  ]);
  const usage = `Usage: toolgate ${usageOf(command)} [options]`;
  return [usage, command.summary, table(options, '  '), command.notes ?? []].flat().join('\n\n');
}

function parse(command: ListedCommand & Command, args: string[]) {
  const declared = Object.entries(command.options);
  const options = declared.map(
    ([name, { value, repeats = false }]) =>
      [name, { type: value ? 'string' : 'boolean', multiple: repeats }] as const,
  );
  const { values, positionals, tokens } = parseArgs({
    args,
    options: Object.fromEntries(options),
    allowPositionals: true,
    tokens: true,
  });
  for (const [name, { repeats }] of declared) {
    const given = tokens.filter((token) => token.kind === 'option').filter((t) => t.name === name);
    if (given.length > 1 && !repeats) throw new CliError(`--${name} is given more than once.`);
    // This is what an unset shell variable leaves, and it must not read as "no filter".
    if (given.some(({ value }) => value === '')) throw new CliError(`--${name} is empty.`);
  }
  if (positionals.length !== (command.argument ? 1 : 0)) {
    throw new CliError(`Usage: toolgate ${usageOf(command)} [options]`);
  }
  return { values: values as Values<Options>, argument: positionals[0] ?? '' };
}

async function dispatch(args: string[]): Promise<number | void> {
  const listed = COMMANDS.find(({ name }) => name.split(' ').every((word, i) => args[i] === word));
  const command = listed && { ...listed, ...(await listed.load()) };
  if (args.includes('--help') || args.includes('-h') || args[0] === 'help') {
    return print(command ? helpOf(command) : OVERVIEW);
  }
  if (!command) {
    throw new CliError(
      `${args[0] ? 'There is no such command' : 'Give a command'}.\n\n${OVERVIEW}`,
    );
  }
  const { values, argument } = parse(command, args.slice(command.name.split(' ').length));
  return command.run(values, argument);
}

/** Runs the command line, and gives the exit code. */
export async function run(args: string[]): Promise<number> {
  try {
    return (await dispatch(args)) ?? 0;
  } catch (error) {
    warn(`toolgate: ${error instanceof Error ? error.message : String(error)}`);
    return COULD_NOT_RUN;
  }
}
