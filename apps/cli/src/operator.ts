import { CliError, type Values } from './command.js';
import { READER_OPTIONS } from './reader.js';

export const OPERATOR_OPTIONS = {
  by: { value: 'id', help: 'Who you are, for the evidence. Required' },
  reason: { value: 'text', help: 'Why. Required' },
  ...READER_OPTIONS,
} as const;

/** Whoever holds the secret may do anything, so their name is taken on trust. */
export function readOperator({ by, reason }: Values<typeof OPERATOR_OPTIONS>) {
  if (!by || !reason) throw new CliError('Say who you are with --by, and why with --reason.');
  return { by: { id: by }, reason };
}

export const readRunId = (argument: string) => argument.trim().toLowerCase();
