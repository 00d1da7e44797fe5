import type { EvidenceRecord } from '../contracts/evidence-record.js';
import type { Principal } from '../contracts/principal.js';
import type { Journals } from '../journal/journals.js';
import { shownInput } from '../policy/pinned-call.js';
import { commitTo } from '../shared/crypto/commitment.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import type { Json } from '../shared/types.js';
import { canonical } from '../shared/values/canonical.js';
import { visibleFields } from '../shared/values/serialization-rules.js';
import { snapshot } from '../shared/values/snapshot.js';
import type { Entry, Started } from '../state/entries.js';
import { factsOfDecision } from '../state/past-calls.js';
import { RunState } from '../state/run-state.js';
import type { Disclosure } from './format.js';

export const DISCLOSE_PERMISSION = 'toolgate.evidence.disclose';

/** What an application's own copy of an input may have been recorded as. */
export function formsOf(input: unknown): Json[] {
  return [snapshot(input) ?? null, snapshot(input, { readFields: visibleFields }) ?? null];
}

/** Records who asked for a call's inputs, and only then gives them out with their salts. */
export async function disclose(
  { journals, keyring }: { journals: Journals; keyring: Keyring },
  workflowRunId: string,
  { call, by, input }: { call: number; by: Principal; input?: unknown },
): Promise<Disclosure> {
  const stored = await journals.read(workflowRunId);
  const entries = journals.entriesOf(stored);
  if (stored.run.tenantId !== (by.tenantId ?? null)) throw new RunStateException('not-found');
  if (!by.permissions.includes(DISCLOSE_PERMISSION))
    throw new RunStateException('may-not-disclose', workflowRunId);

  const records = journals
    .recordsOf(stored)
    .filter((each) => each.call === call && each.inputDigest);
  if (records.length === 0) throw new RunStateException('not-disclosable', workflowRunId);
  let known: Json[];
  if (input !== undefined) known = formsOf(input);
  else if (typeof entries === 'string') throw new RunStateException(entries, workflowRunId);
  else known = inputsOf(workflowRunId, entries, call);

  const proofs = prove(known, records, (text) => commitTo({ workflowRunId, call, text }, keyring));
  if (proofs.length === 0)
    throw new RunStateException(
      input === undefined ? 'not-disclosable' : 'other-input',
      workflowRunId,
    );

  await journals.update(workflowRunId, (journal) => {
    journal.append({ type: 'disclosed', position: call });
    for (const { toolName, inputDigest } of proofs)
      journal.note({
        family: 'run',
        event: 'disclosed',
        toolName,
        call,
        inputDigest,
        actorId: by.id,
      });
  });
  const inputs = proofs.map((proof) => ({ input: proof.input, salt: proof.salt }));
  return { type: 'disclosure', workflowRunId, call, inputs };
}

/** Those of the inputs that a record stands for, in the order of the records. */
function prove(
  inputs: readonly Json[],
  records: readonly EvidenceRecord[],
  commit: (text: string) => { salt: string; inputDigest: string },
) {
  const proofs = inputs.map((input) => ({ input, ...commit(canonical(input)) }));
  const { toolName } = records[0] ?? {};
  return [...new Set(records.map(({ inputDigest }) => inputDigest))].flatMap((digest) => {
    const proof = proofs.find(({ inputDigest }) => inputDigest === digest);
    return proof ? { ...proof, toolName } : [];
  });
}

/** Every form that a call has had: as sent, as decided, and as approvers changed it or tried to. */
function inputsOf(id: string, { start, rest }: { start: Started; rest: Entry[] }, index: number) {
  const state = new RunState(id, start);
  const inputs = new Set<Json>();
  for (const entry of rest) {
    state.apply(entry);
    const call = state.calls[index];
    if (!call) continue;
    inputs.add(call.arguments);
    if (entry.type === 'change-refused' && state.approval(entry.id)?.request.call === index)
      inputs.add(entry.input);
    else if (entry.type === 'decided' && entry.call === index)
      inputs.add(shownInput(factsOfDecision(entry, call).pinned));
    else if ((entry.type === 'requested' || entry.type === 'intent') && entry.call === index)
      inputs.add(shownInput(entry.pinned));
  }
  return [...inputs];
}
