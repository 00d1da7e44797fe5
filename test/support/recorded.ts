import { parseEvidence } from '#core';

/** A commit's evidence as JSON Lines. Without the commits before it, sequences and hashes are off. */
export const recordedIn = ({ run, evidence }) =>
  parseEvidence(run, evidence)
    .map((record) => JSON.stringify(record))
    .join('\n');
