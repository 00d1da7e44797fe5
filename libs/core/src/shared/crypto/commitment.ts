import { hash } from 'node:crypto';
import type { Keyring } from './keyring.js';

// A record's `inputDigest` is a salted hash. The salt is derived, so nothing more is stored. It
// differs with the run, the call and the text, so giving one out helps to guess no other input.

/** One input of one call, as the text that is hashed. */
export interface CommittedInput {
  readonly workflowRunId: string;
  readonly call: number;
  readonly text: string;
}

const sha256 = (text: string) => hash('sha256', text, 'base64url');

const subjectOf = ({ workflowRunId, call, text }: CommittedInput) =>
  `toolgate input ${workflowRunId} ${call} ${sha256(text)}`;

/** An input's digest, and the salt with which anyone can check it. */
export function commitTo(input: CommittedInput, keyring: Keyring) {
  const subject = subjectOf(input);
  const salt = keyring.saltFor(subject);
  return { salt, inputDigest: sha256(`${subject} ${salt}`) };
}

/** The digest that an input has with this salt. It takes no secret. */
export function digestWithSalt(input: CommittedInput, salt: string): string {
  return sha256(`${subjectOf(input)} ${salt}`);
}

/** The digest of a result, an answer or a host. It is the same for equal text within one run only. */
export function digestInRun(workflowRunId: string, text: string, keyring: Keyring): string {
  return keyring.saltFor(`toolgate text ${workflowRunId} ${text}`);
}
