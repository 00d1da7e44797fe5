// The console's page bundles this file, so it imports nothing but types.
import type { AuthorityValue } from '../contracts/approval.js';

/** Where an authority value of a run's call came from, as a sentence for whoever decides the call. */
export function describeOrigin({ traced, origin }: AuthorityValue, workflowRunId: string): string {
  const isEarlier = (origin.workflowRunId ?? workflowRunId) !== workflowRunId;
  const when = isEarlier ? ', earlier in the conversation' : '';
  switch (origin.from) {
    case 'message':
      return traced
        ? `From the requester's own words${when}.`
        : `Only part of a longer word or number that the requester wrote${when}.`;
    case 'system':
      return "From the application's instructions to the model.";
    case 'principal':
      return "From the requester's account.";
    case 'approver':
      return 'Set by an approver.';
    case 'result': {
      const result = `the result of ${origin.toolName ?? 'a tool'}${when}`;
      // It may stand in a trusted field too, if planted text could have chosen what was looked up.
      return traced
        ? `From a trusted field in ${result}.`
        : `Found in ${result}. Someone else may have written or chosen it.`;
    }
    case 'untrusted-message':
      return `Found in the request${when}, but not in the requester's own words.`;
    case 'history':
      return 'Found earlier in the conversation, in text whose author is not known.';
    case 'model':
      return 'Not found in any text that the model was given. It may be made up, altered or from an attachment.';
  }
}
