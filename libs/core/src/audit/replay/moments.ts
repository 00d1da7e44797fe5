import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { EnforcementPoint } from '../../contracts/policy-context.js';
import { isPolicyOutage } from '../../contracts/reason-codes.js';
import type { PinnedCall } from '../../policy/pinned-call.js';
import { recordedTerms } from '../../policy/requirement.js';
import { EXECUTION } from '../../runner/calls/review-call.js';
import type { Entry } from '../../state/entries.js';
import { recordedVerdict, REPEATED, type Verdict } from './verdict.js';

/** One time that a call was put to policy. `position` entries of the journal came before it. */
export type Question = { readonly call: number; readonly position: number } & (
  | {
      readonly decided: Entry<'decided'>;
      /** The decision that was acted on. It is a later one if the call was decided again first. */
      readonly final: Entry<'decided'>;
    }
  /** Its facts were not stored: it was refused before it had any, or release 0.1 decided it. */
  | { readonly recorded: Verdict; readonly pinned?: PinnedCall; readonly repeats?: number }
);

/** Something in a run that a replay has to look at. */
export type Moment = {
  readonly at: number;
  readonly position: number;
  /** When the run had last read its conversation again, if it had. */
  readonly rereadAt: number | undefined;
  readonly goesLast?: boolean;
} & What;

type What =
  | { readonly is: 'exposure'; readonly exposed: readonly string[] | undefined }
  | { readonly is: 'resume' }
  | { readonly is: 'request'; readonly spent: Entry<'spent'> }
  | { readonly is: 'answer'; readonly text: string }
  /** A gate that concerns no tool stopped the run. */
  | { readonly is: 'stop'; readonly point: EnforcementPoint; readonly reasonCode: string }
  /** Calls that were decided together. */
  | { readonly is: 'round'; readonly questions: readonly Question[]; readonly goesLast: boolean }
  | { readonly is: 'use'; readonly call: number; readonly pinned?: PinnedCall }
  | { readonly is: 'release'; readonly call: number }
  | { readonly is: 'result'; readonly call: number; readonly isAsItCame: boolean };

/** The entries that show that a decision was acted on, or replaced. */
const SEQUELS = ['decided', 'requested', 'intent', 'outcome', 'answered', 'edited', 'repeats'];
/** The entries that come only once all the calls that are decided together have been. */
const AFTER_ROUND = [...SEQUELS, 'took-shares', 'spent', 'status'];
/** The entries that a resume makes before it asks its gate. */
const BEFORE_RESUME = ['inherited', 'unknown', 'reloaded', 'joined'];
const RUN_GATES: readonly EnforcementPoint[] = [
  'BEFORE_WORKFLOW_RESUME',
  'BEFORE_PROVIDER_INVOCATION',
  'BEFORE_RESPONSE_RETURN',
];
/** These come from `reloadPrincipal`, which no candidate replaces. */
const NO_REQUESTER = ['principal-gone', 'principal-mismatch'];

/** A run's entries about each call, and the decision that each decision led to. */
export class CallIndex {
  private readonly byCall = new Map<number, Entry[]>();

  constructor(entries: readonly Entry[]) {
    for (const entry of entries) {
      if (!('call' in entry) || !SEQUELS.includes(entry.type)) continue;
      if (!this.byCall.get(entry.call)?.push(entry)) this.byCall.set(entry.call, [entry]);
    }
  }

  of(call: number): readonly Entry[] {
    return this.byCall.get(call) ?? [];
  }

  finalOf(decided: Entry<'decided'>): Entry<'decided'> {
    const own = this.of(decided.call);
    const next = own[own.indexOf(decided) + 1];
    return next?.type === 'decided' ? this.finalOf(next) : decided;
  }
}

/** Lists a run's moments, in order. Its evidence is read only where the entries do not tell. */
export function momentsOf(
  createdAt: number,
  entries: readonly Entry[],
  calls: CallIndex,
  records: () => readonly EvidenceRecord[],
): Moment[] {
  const moments: Moment[] = [];
  /** The calls that have started, and whether each still counts against limits. */
  const counts = new Map<number, boolean>();
  let [at, position, proposed, unasked] = [createdAt, 0, 0, 0];
  let rereadAt: number | undefined;
  let round: Question[] = [];
  /** Where the latest denial stood. A run that it stops answers its open calls before its status. */
  let denial: { index: number; at: number; position: number } | undefined;

  const add = (what: What, where = position) =>
    moments.push({ at, position: where, rereadAt, ...what });
  const use = (call: number, pinned?: PinnedCall) => {
    if (!counts.get(call)) add({ is: 'use', call, pinned });
    counts.set(call, true);
  };
  const release = (call: number) => {
    if (!counts.get(call)) return;
    counts.set(call, false);
    at = Math.max(at, endOf(call, records()));
    add({ is: 'release', call });
  };
  /** A call without facts has no entry, so it is asked where it stood among those that have. */
  const askUpTo = (end: number) => {
    for (; unasked < end; unasked++) {
      const question = withoutFacts(unasked, calls.of(unasked), records);
      if (question) round.push({ ...question, call: unasked, position });
    }
  };
  const endRound = () => {
    // A call that may have met a full limit came after whatever else took from it in that millisecond.
    const goesLast = round.some(
      (each) => 'decided' in each && ['deny', 'ask'].includes(each.decided.decision),
    );
    if (round[0]) add({ is: 'round', questions: round, goesLast }, round[0].position);
    round = [];
  };

  for (const entry of entries) {
    if (entry.type === 'decided') {
      if (entry.call <= (round.at(-1)?.call ?? -1)) endRound();
      at = Math.max(at, entry.at);
      askUpTo(entry.call + 1);
      // A retry is the write that it has always been.
      if (!counts.get(entry.call))
        round.push({ call: entry.call, position, decided: entry, final: calls.finalOf(entry) });
      position++;
      continue;
    }
    if (AFTER_ROUND.includes(entry.type)) {
      askUpTo(proposed);
      endRound();
    }
    if ('at' in entry) at = Math.max(at, entry.at);

    if (entry.type === 'denied') denial = { index: moments.length, at, position };
    else if (entry.type === 'status') {
      const stop = stopIn(entry);
      const { index, ...when } = denial ?? { index: moments.length, at, position };
      if (stop) moments.splice(index, 0, { ...when, rereadAt, ...stop });
      denial = undefined;
    }

    if (entry.type === 'replied') proposed += entry.message.calls.length;
    else if (entry.type === 'exposed') add({ is: 'exposure', exposed: entry.tools });
    else if (entry.type === 'spent') add({ is: 'request', spent: entry });
    else if (entry.type === 'edited') rereadAt = at;
    else if (entry.type === 'intent') use(entry.call, entry.pinned);
    else if (entry.type === 'took-shares') use(entry.call);
    else if (entry.type === 'not-started') release(entry.call);
    else if (entry.type === 'outcome') {
      if (!entry.outcome.ok && !entry.outcome.counts) release(entry.call);
      else if (!entry.outcome.repeated) use(entry.call);
    } else if (entry.type === 'answered') {
      const own = calls.of(entry.call);
      if (own.some(({ type }) => type === 'outcome'))
        add({ is: 'result', call: entry.call, isAsItCame: entry.content === undefined });
      else if (!own.some(({ type }) => type === 'intent')) release(entry.call);
    } else if (entry.type === 'status' && entry.status === 'running') {
      rereadAt = at;
      const gate = entries.findIndex(
        ({ type }, index) => index > position && !BEFORE_RESUME.includes(type),
      );
      // A denial or a status straight after it says that the run did not get past the gate.
      const next = entries[gate]?.type;
      if (next && next !== 'status' && next !== 'denied') add({ is: 'resume' }, gate);
    } else if (entry.type === 'status' && entry.answer !== undefined)
      add({ is: 'answer', text: entry.answer });
    position++;
  }
  askUpTo(proposed);
  endRound();
  if (!entries.some(({ type }) => type === 'exposed'))
    moments.unshift({
      at: createdAt,
      position: 0,
      rereadAt: undefined,
      is: 'exposure',
      exposed: undefined,
    });
  return moments;
}

function stopIn({ failure }: Entry<'status'>): What | undefined {
  const point = RUN_GATES.find((each) => each === failure?.fields.enforcementPoint);
  const reasonCode = failure?.fields.reasonCode;
  if (!point || typeof reasonCode !== 'string') return undefined;
  const isPolicy = !isPolicyOutage(reasonCode) && !NO_REQUESTER.includes(reasonCode);
  return isPolicy ? { is: 'stop', point, reasonCode } : undefined;
}

function withoutFacts(
  call: number,
  own: readonly Entry[],
  records: () => readonly EvidenceRecord[],
) {
  const [first] = own;
  if (first?.type === 'decided') return undefined;
  if (first?.type === 'repeats') return { recorded: REPEATED, repeats: first.of };
  if (first?.type === 'requested') {
    const recorded = { decision: 'REQUIRE_APPROVAL', requirement: recordedTerms(first) } as const;
    return { recorded, pinned: first.pinned };
  }
  const last = records().findLast(
    (each) => each.call === call && each.enforcementPoint === EXECUTION,
  );
  if (first?.type === 'intent')
    return { recorded: { decision: 'ALLOW' } as const, pinned: first.pinned };
  return last && { recorded: recordedVerdict(last) };
}

/** An outcome's entry has no time, but its evidence has. */
function endOf(call: number, records: readonly EvidenceRecord[]): number {
  const end = records.find(
    ({ call: own, event, reasonCode }) =>
      own === call &&
      (event?.endsWith('failed') || event === 'not-started' || reasonCode === 'did-not-happen'),
  );
  return end ? Date.parse(end.time) : 0;
}
