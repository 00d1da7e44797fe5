/** A mistake in how the command was called, or in what it was pointed at. */
export class CliError extends Error {}

export interface Option {
  /** What `--help` calls its value. Without one the option is a switch. */
  readonly value?: string;
  readonly repeats?: boolean;
  readonly help: string;
}

export type Options = Readonly<Record<string, Option>>;

export type Values<Declared extends Options> = {
  readonly [Name in keyof Declared]?: Declared[Name] extends { repeats: true }
    ? string[]
    : Declared[Name] extends { value: string }
      ? string
      : boolean;
};

export interface Command<Declared extends Options = Options> {
  readonly options: Declared;
  /** More for `--help`. */
  readonly notes?: string;
  /** Gives the exit code, or nothing for 0. */
  run(values: Values<Declared>, argument: string): Promise<number | void>;
}

export function defineCommand<const Declared extends Options>(command: Command<Declared>): Command {
  return command as Command;
}

export const JSON_OPTION = { json: { help: 'Print JSON' } } as const;
