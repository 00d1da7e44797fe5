import type { EnforcementPoint } from '../contracts/policy-context.js';
import type { PolicyDecision } from '../contracts/policy-decision.js';
import type { CatalogueLimit, CatalogueRule, CatalogueTool } from './catalogue.js';
import type { CatalogueApproval } from './tool-forecast.js';

// The catalogue in words, for the command and the console's page. So this imports only types.

const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
] as const;

const counted = (amount: number, noun: string) =>
  `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;

/** Exactly, in the largest unit that divides it. */
export function describeSpan(ms: number): string {
  const [unit, size] = UNITS.find(([, each]) => ms % each === 0) ?? ['millisecond', 1];
  return counted(ms / size, unit);
}

/** Such as "2 people with cfo, within 1 day". */
export function describeApprovers({ permissions, quorum, timeoutMs }: CatalogueApproval): string {
  const people = quorum === 1 ? '1 person' : `${quorum} people`;
  const within = timeoutMs === null ? '' : `, within ${describeSpan(timeoutMs)}`;
  return `${people} with ${permissions.join(' and ')}${within}`;
}

/** What becomes of a call, as a short title and in full. */
export function describeForecast(tool: CatalogueTool): { title: string; text: string } {
  const { decision, dependsOn, confirms, approval, limits } = tool;
  if (decision === 'DENY')
    return { title: 'Always denied', text: `${tool.reason} (${tool.reasonCode})` };

  const steps = [
    confirms && 'its requester confirms it',
    decision === 'REQUIRE_APPROVAL' && `it is approved by ${describeApprovers(approval)}`,
  ].filter(Boolean);
  const least = steps.length > 0 ? `runs once ${steps.join(', and ')}` : 'runs with nobody asked';
  const within = limits.length > 0 ? ' within its limits' : '';
  if (dependsOn.length === 0) {
    const title =
      decision === 'REQUIRE_APPROVAL'
        ? `Needs ${confirms ? 'confirmation and ' : ''}approval`
        : confirms
          ? 'Needs confirmation'
          : `Runs unattended${within}`;
    return { title, text: `A call${within} ${least}.` };
  }
  const who = dependsOn.map((each) => (each === 'rules' ? 'the rules' : 'your policy engine'));
  const more = decision === 'REQUIRE_APPROVAL' ? 'other or more approvers' : 'a person';
  const theyDo = dependsOn.includes('rules') ? 'they do' : 'it does';
  return {
    title: `Decided call by call${steps.length > 0 ? ', never unattended' : ''}`,
    text: `Each call goes to ${who.join(' and ')}, which can deny it or ask for ${more}. If ${theyDo} neither, a call${within} ${least}.`,
  };
}

export const WHILE_PAUSED =
  'No call starts. Approved calls wait, and the model of a new call is told that the tool is unavailable.';

const UNTRACED = { approve: 'needs approval', confirm: 'needs confirmation', deny: 'is denied' };

/** What else Toolgate does about a tool's calls, apart from limits. */
export function describeSafeguards(tool: CatalogueTool): string[] {
  const { decision, untraced, authority, repeats, hasEffectKey, remindAfterMs, escalate } = tool;
  if (decision === 'DENY') return [];
  const isStricter =
    untraced === 'deny' ||
    (untraced === 'approve' && decision !== 'REQUIRE_APPROVAL') ||
    (untraced === 'confirm' && !tool.confirms);
  const which = authority
    ? `a call whose ${authority.join(' or ')} has no trusted source`
    : 'every call';
  return [
    isStricter &&
      authority?.length !== 0 &&
      `After untrusted content, ${which} ${UNTRACED[untraced]}.`,
    hasEffectKey
      ? 'A call with an effect key that was used before gets the first result, and does not run.'
      : repeats === 'ask' && 'A repeat of a recent call needs its requester’s confirmation.',
    remindAfterMs.length > 0 &&
      `Listeners are reminded of a call that still waits after ${remindAfterMs.map(describeSpan).join(' and ')}.`,
    escalate &&
      `Once an approval has waited ${describeSpan(escalate.afterMs)}, ${escalate.to} counts as ${escalate.from} does.`,
    tool.transactional &&
      'It runs in a database transaction, so a call happens once or not at all.',
  ].filter((each) => typeof each === 'string');
}

const GATES: Record<EnforcementPoint, string> = {
  BEFORE_TOOL_EXPOSURE: 'before the tool is offered',
  BEFORE_TOOL_EXECUTION: 'before each call',
  BEFORE_TOOL_RESULT_REINJECTION: 'before the model sees a result',
  BEFORE_PROVIDER_INVOCATION: 'before each model request',
  BEFORE_RESPONSE_RETURN: 'before an answer is returned',
  BEFORE_WORKFLOW_RESUME: 'before a run is resumed',
};

const ALWAYS: Record<PolicyDecision['type'], string> = {
  ALLOW: 'allows',
  DENY: 'denies',
  REQUIRE_APPROVAL: 'asks for approval',
  REQUIRE_CONFIRMATION: 'asks for confirmation',
  REDACT: 'redacts',
  WITHHOLD: 'withholds',
};

/** When a rule is asked, and what it answers if that is known. */
export function describeRule({ at, always }: CatalogueRule): string {
  return always ? `Always ${ALWAYS[always]}, ${GATES[at]}.` : `Asked ${GATES[at]}.`;
}

/** Such as "4,000 cents" or "3 calls". */
export function describeAmount(amount: number, { counts, unit }: CatalogueLimit): string {
  if (counts === 'calls' && !unit) return counted(amount, 'call');
  return `${amount.toLocaleString('en', { maximumFractionDigits: 6 })} ${unit ?? 'in total'}`;
}

export function describeLimit(limit: CatalogueLimit): string {
  const { max, per, windowMs, approval, unit, counts } = limit;
  const most =
    max === null
      ? `A number of ${unit ?? (counts === 'calls' ? 'calls' : 'units')} that depends on the caller,`
      : `At most ${describeAmount(max, limit)}`;
  const beyond = approval ? `needs approval by ${describeApprovers(approval)}` : 'is denied';
  const each = per === 'principal' ? 'requester' : per;
  return `${most} per ${each} in ${describeSpan(windowMs)}. Beyond that, a call ${beyond}.`;
}
