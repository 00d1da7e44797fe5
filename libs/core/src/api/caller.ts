import { toCaller, type Principal } from '../contracts/principal.js';
import { currentScope, type CallerScope } from '../contracts/scope.js';
import type { RunRequest } from '../runner/new-run.js';
import { InvalidRequestException, UsageException } from '../shared/errors/usage-exception.js';
import type { Attributes } from '../shared/types.js';
import { snapshot } from '../shared/values/snapshot.js';
import type { Services } from './services.js';

const MAX_KEY_LENGTH = 1024;
const NO_ATTRIBUTES = Object.freeze({});

/** The caller's scope as it is now. A stream that is subscribed to later would no longer see it. */
export function captureScope(what: string, mayNest = false): CallerScope {
  const scope = currentScope() ?? {};
  if (scope.tool?.running && !(mayNest && scope.tool.parent)) {
    throw new UsageException(
      `${what} was called from inside the tool "${scope.tool.name}". Only its handler can start a run, and ` +
        'only of an operation without writes: others would escape the run that it belongs to.',
    );
  }
  return scope;
}

/** The chat that a stream is for. An operation inside a tool is no part of it. */
export function chatOf({ chat, tool }: CallerScope): CallerScope['chat'] {
  return tool ? undefined : chat;
}

export async function principalOf(scope: CallerScope): Promise<Principal | undefined> {
  return toCaller(await scope.principal?.());
}

/**
 * Refuses a run that needs a caller in an application that has no way to name one. Going on with
 * its tools hidden would be safe, but would leave its developer to guess why.
 */
export function requireCaller(
  { registry, identifiesCallers }: Services,
  { principal, operation, conversationId }: RunRequest,
): void {
  if (principal || identifiesCallers || registry.options.requirePrincipal === false) return;
  const guarded = [...operation.tools.values()].find((tool) => tool.security);
  if (!guarded && conversationId === undefined) return;
  const need = guarded
    ? `its tool "${guarded.name}" needs a permission`
    : 'it keeps a conversation';
  throw new UsageException(
    `${operation.name} has no caller, and ${need}. Do one of these: ` +
      "call it inside runAs(user, () => ...); in Nest, set ToolgateModule's principal option; " +
      'or, if the application acts for nobody, set requirePrincipal: false.',
  );
}

/** Attributes as a resume would read them back. */
export function toAttributes(attributes: Attributes | undefined): Attributes {
  if (attributes === undefined) return NO_ATTRIBUTES;
  const copy = snapshot(attributes);
  if (typeof copy !== 'object' || copy === null || Array.isArray(copy)) {
    throw new UsageException('attributes must be an object.');
  }
  return Object.freeze(copy);
}

/** A missing header gives `undefined` or `null`, which both mean no key. An empty key is a mistake. */
export function toKey(key: unknown, name: 'conversationId' | 'idempotencyKey'): string | undefined {
  if (key == null) return undefined;
  const text = Number.isSafeInteger(key) ? String(key as number) : key;
  if (typeof text !== 'string' || !text || text.length > MAX_KEY_LENGTH) {
    throw new InvalidRequestException(
      name,
      `${name} must be text of 1 to ${MAX_KEY_LENGTH} characters.`,
    );
  }
  return text;
}

/** An optional text of `ask`. A tenant who has set none gives `null` or empty text. */
export function toText(
  text: unknown,
  name: 'model' | 'system',
  maxLength: number,
): string | undefined {
  if (text == null || text === '') return undefined;
  if (typeof text !== 'string' || text.length > maxLength)
    throw new UsageException(`${name} must be text of at most ${maxLength} characters.`);
  return text.toWellFormed();
}
