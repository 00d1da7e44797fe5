import type { RunRecord } from '../contracts/store-records.js';
import type { UsageRecord } from '../contracts/store-usage.js';
import type { Entry } from './entries.js';
import type { RunState } from './run-state.js';

/*
 * What a run adds to the totals of usage. It is added by the commit that stores the entry, so it is
 * counted exactly when the entry is. A run that is working adds nothing until it stops.
 */

const DAY_MS = 86_400_000;

type RunHeading = Pick<RunRecord, 'tenantId' | 'principalId' | 'operation' | 'createdAt'>;
type Model = Pick<Entry<'spent'>, 'providerName' | 'model'>;

let latest = { number: 0, text: '1970-01-01' };

/** The UTC day of a time, such as `2026-03-01`. */
export function dayOf(time: number): string {
  const number = Math.floor(time / DAY_MS);
  if (number !== latest.number) latest = { number, text: new Date(time).toJSON().slice(0, 10) };
  return latest.text;
}

/** A provider can report anything, and that must not stop a run from being stored. */
const whole = (value: number) => (value > 0 && value < 2 ** 53 ? Math.round(value) : 0);
const storable = (name = '') => name.toWellFormed().replaceAll('\0', '\uFFFD');

/** The records of one run, with one for each day and model. */
export class UsageRecords {
  readonly all: UsageRecord[] = [];

  constructor(private readonly run: RunHeading) {}

  /** The record to add to. */
  at(time: number, used?: Model): UsageRecord {
    const day = dayOf(time);
    const provider = storable(used?.providerName);
    const model = storable(used?.model);
    for (const each of this.all)
      if (each.day === day && each.model === model && each.provider === provider) return each;
    const { tenantId, principalId, operation } = this.run;
    const record = {
      day,
      tenantId: tenantId ?? '',
      principalId: principalId ?? '',
      operation,
      provider,
      model,
      runs: 0,
      runsOfUnknownUsage: 0,
      calls: 0,
      denials: 0,
      decidedApprovals: 0,
      approvalWaitMs: 0,
      requests: 0,
      unreportedRequests: 0,
      inputTokens: 0,
      outputTokens: 0,
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
      reasoningTokens: 0,
      unpricedTokens: 0,
      nanoCost: 0,
    };
    this.all.push(record);
    return record;
  }

  /** Adds what follows from an entry that `state` already includes. */
  add(entry: Entry, state: RunState): this {
    if (entry.type === 'voted') this.addDecision(entry, state);
    else if ((entry.type === 'status' || entry.type === 'spent') && state.status !== 'running')
      this.addSinceLastStop(entry.at, state);
    return this;
  }

  private addDecision({ id, at }: Entry<'voted'>, state: RunState): void {
    const approval = state.approval(id);
    if (approval?.request.kind !== 'approval' || approval.status === 'pending') return;
    const record = this.at(at, state.requests.at(-1));
    record.decidedApprovals++;
    record.approvalWaitMs += whole(at - approval.request.at);
  }

  private addSinceLastStop(now: number, { requests, atStop, atStopBefore }: RunState): void {
    for (const request of requests.slice(atStopBefore.requests)) this.addRequest(request);
    const used = requests.at(-1);
    if (atStop.runs > atStopBefore.runs) this.at(this.run.createdAt, used).runs++;
    const calls = atStop.calls - atStopBefore.calls;
    const denials = atStop.denials - atStopBefore.denials;
    if (calls + denials === 0) return;
    const record = this.at(now, used);
    record.calls += calls;
    record.denials += denials;
  }

  private addRequest(request: Entry<'spent'>): void {
    const { at, usage, cost } = request;
    const record = this.at(at, request);
    const [input, output] = [whole(usage.inputTokens), whole(usage.outputTokens)];
    record.requests++;
    record.inputTokens += input;
    record.outputTokens += output;
    record.cacheReadTokens += whole(usage.cacheReadTokens);
    record.cacheWriteTokens += whole(usage.cacheWriteTokens);
    record.reasoningTokens += whole(usage.reasoningTokens);
    if (input + output === 0) record.unreportedRequests++;
    else if (Number.isFinite(cost)) record.nanoCost += whole(Number(cost) * 1e9);
    else record.unpricedTokens += input + output;
  }
}
