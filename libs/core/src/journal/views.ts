import type { EvidenceRecord } from '../contracts/evidence-record.js';
import type { RunRecord } from '../contracts/store-records.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import type { Journals } from './journals.js';
import { viewsIdOf } from './run-record.js';

/*
 * Who has seen a run's content is recorded in a chain of its own, beside the run. A commit to the
 * run itself would make whoever holds its lease drop their work, and take it from a replica of 0.1.
 */

/** One record covers all that its viewer sees of the run for this long, so a page can follow a run. */
const VIEW_MS = 15 * 60_000;

export async function viewsOf(journals: Journals, runId: string): Promise<EvidenceRecord[]> {
  try {
    const stored = await journals.read(viewsIdOf(runId));
    journals.entriesOf(stored);
    return journals.recordsOf(stored);
  } catch (error) {
    if (error instanceof RunStateException && error.reason === 'not-found') return [];
    throw error;
  }
}

/** Resolves once the view is on disk, with every view so far. */
export async function recordView(
  journals: Journals,
  run: RunRecord,
  actorId: string,
): Promise<EvidenceRecord[]> {
  const id = viewsIdOf(run.id);
  for (;;) {
    const views = await viewsOf(journals, run.id);
    const journal = views.length > 0 ? await journals.load(id) : journals.beside(run, id);
    const last = views.findLast((view) => view.actorId === actorId);
    if (last && journal.now() - Date.parse(last.time) < VIEW_MS) return views;
    // Someone else's view has landed in between, and may be this viewer's own.
    if (journal.record.evidenceCount !== views.length) continue;
    journal.append({ type: 'viewed' });
    journal.note({ family: 'run', event: 'viewed', viewedRunId: run.id, actorId });
    // As a proposal, the status brings none of the events that the end of a real run does.
    const refusal = await journal.commit({
      entries: views.length > 0 ? [] : [journal.state.phase],
    });
    if (!refusal) return viewsOf(journals, run.id);
  }
}
