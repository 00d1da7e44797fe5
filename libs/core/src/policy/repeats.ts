import { identityOf, type Principal } from '../contracts/principal.js';
import type { Tool } from '../declare/tool.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import { canonical } from '../shared/values/canonical.js';

/** A write's place among the identical writes of its requester. The store gives each place once. */
export interface Place {
  readonly key: string;
  readonly position: number;
  /** Its tool allows repeats. It has a place only so that a caller who polls can find it. */
  readonly allowsRepeats?: true;
}

/** What identical writes have in common. `input` is without its generated values. */
export function repeatKeyOf(
  tool: Tool,
  principal: Principal | undefined,
  input: unknown,
  keyring: Keyring,
): string {
  return keyring.digest(
    'repeat',
    identityOf(principal) + canonical([tool.lineage.storedAs, input]),
  );
}

const WHAT_BECAME_OF_IT: Record<EarlierWrite['status'], string> = {
  waiting: 'is still waiting',
  running: 'is under way',
  unknown: 'may have been made',
  done: 'has been made',
  'not-made': 'was not made after all',
};

/** For the requester and for approvers. */
export function describeRepeat({ status, requestedAt, replaced }: EarlierWrite): string {
  if (replaced)
    return `The message that this one replaces already led to such a call, which ${WHAT_BECAME_OF_IT[status]}.`;
  return `This repeats an identical call from ${requestedAt}, which ${WHAT_BECAME_OF_IT[status]}.`;
}

/** For a model, when nobody can be asked. */
export function refuseRepeat(first: EarlierWrite): string {
  return `${describeRepeat(first)} It was not run a second time.`;
}

/** Opens the answer to a call that repeats one of its own run. */
export const REPEAT_NOTICE =
  'This call is identical to an earlier one, so it did not run a second time. The result of the first call was: ';
