import type { PastCall } from '../contracts/policy-context.js';
import type { CallFacts } from '../policy/decide-call.js';
import type { Json } from '../shared/types.js';
import { outcomeOf, writeOf, type Call } from './call-state.js';
import type { Entry } from './entries.js';
import type { RunState } from './run-state.js';

/** The whole facts of a decision, with what the journal leaves out. `call` is as it was then. */
export function factsOfDecision({ facts }: Entry<'decided'>, call: Call): CallFacts {
  const { definition = '', input = JSON.parse(call.arguments) as Json, shown } = facts.pinned;
  return { ...facts, pinned: { definition, input, shown } };
}

/** A call's valid input as JSON, once it has been decided. */
export function decidedInput({ decided, arguments: text }: Call): Json | undefined {
  if (!decided) return undefined;
  // The journal leaves out an input that is just what the arguments say.
  return structuredClone(decided.facts.pinned.input) ?? (JSON.parse(text) as Json);
}

/** The calls of a run that policy has decided, as rules see them. */
export function pastCalls(run: RunState, before = Infinity): PastCall[] {
  return run.calls.slice(0, before).flatMap((call) => {
    if (!call.decided) return [];
    return {
      workflowRunId: run.id,
      toolName: call.decided.facts.tool.name,
      input: decidedInput(call),
      decision: decisionOn(call),
      outcome: whatCameOf(call),
    };
  });
}

function decisionOn({ decided, approvals }: Call): PastCall['decision'] {
  const [decision, status] = [decided?.decision, approvals.at(-1)?.status];
  if (decision === 'deny' || decision === 'refuse') return 'denied';
  if (status === undefined) return decision === 'run' ? 'allowed' : 'waiting';
  return status === 'pending' || status === 'changed' ? 'waiting' : status;
}

function whatCameOf(call: Call): PastCall['outcome'] {
  const outcome = outcomeOf(call);
  if (outcome) return outcome.ok ? 'done' : 'failed';
  if (call.state.is === 'pending') return 'pending';
  return writeOf(call) ? 'unknown' : 'not-run';
}
