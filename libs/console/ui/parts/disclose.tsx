import { useContext, useState } from 'preact/hooks';
import type { Disclosure, RunStory } from '#core';
import { post } from '../data/api.js';
import { useAction } from '../data/hooks.js';
import { readJson } from '../data/read-json.js';
import { save } from '../data/save.js';
import { Viewer } from '../data/viewer.js';
import { Icon } from './icon.js';
import { Problem } from './page.js';

/** Lets an operator download the proof of one call's input. */
export function Disclose({ run, call }: { run: RunStory; call: number }) {
  const { areas } = useContext(Viewer);
  const action = useAction();
  const [ownCopy, setOwnCopy] = useState('');
  const isRecorded = run.evidence.some((record) => record.call === call && record.inputDigest);
  if (!areas.includes('disclose') || !isRecorded) return null;

  const { workflowRunId, pruned } = run;
  const name = `disclosure-${workflowRunId}-${call}.json`;
  const download = async () => {
    const input = pruned ? readJson(ownCopy, 'The input') : undefined;
    const disclosure = await post<Disclosure>(`runs/${workflowRunId}/disclosures`, { call, input });
    save(new Blob([JSON.stringify(disclosure, null, 2)], { type: 'application/json' }), name);
  };
  return (
    <details class="disclose">
      <summary>Prove this call to an auditor</summary>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void action.run(download);
        }}
      >
        <p class="description">
          The file shows this call’s input, and any change to it, to whoever you give it to. It
          tells nothing of other calls. The evidence will say that you disclosed it.
        </p>
        {pruned && (
          <label>
            The input, as JSON. This run’s content is gone, so take it from your own records.
            <textarea
              class="code"
              rows={3}
              spellcheck={false}
              value={ownCopy}
              onInput={(event) => setOwnCopy(event.currentTarget.value)}
            />
          </label>
        )}
        <div class="download">
          <button aria-disabled={action.busy}>
            <Icon name="download" /> Disclose the input
          </button>
          <p class="hint">The auditor also needs an export of the evidence that has this run.</p>
        </div>
        <Problem error={action.error} />
      </form>
    </details>
  );
}
