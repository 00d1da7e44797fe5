import { request, withQuery } from '../data/api.js';
import { startOfDay } from '../data/format.js';
import { useAction } from '../data/hooks.js';
import { save } from '../data/save.js';
import { Icon } from '../parts/icon.js';
import { Heading, Problem } from '../parts/page.js';

async function download(form: HTMLFormElement): Promise<void> {
  const field = (name: string) => (new FormData(form).get(name) as string).trim();
  const response = await request(
    withQuery('evidence', {
      from: startOfDay(field('from')),
      to: startOfDay(field('to'), 1),
      workflowRunId: field('run'),
    }),
  );
  save(await response.blob(), 'toolgate-evidence.jsonl');
}

export function Evidence() {
  const { busy, error, run } = useAction();
  return (
    <>
      <Heading
        title="Evidence"
        lead="A signed record of every decision, approval and tool call. It holds no arguments, results or prompts. Each download is recorded in it."
      />
      <form
        class="card padded"
        onSubmit={(event) => {
          event.preventDefault();
          void run(() => download(event.currentTarget));
        }}
      >
        <div class="filters">
          <label>
            First day
            <input type="date" name="from" />
          </label>
          <label>
            Last day
            <input type="date" name="to" />
          </label>
          <label>
            Run id
            <input name="run" placeholder="Any run" autocomplete="off" />
          </label>
        </div>
        <div class="download">
          <button class="primary" aria-disabled={busy}>
            <Icon name="download" /> {busy ? 'Preparing…' : 'Download'}
          </button>
          <p class="hint">
            JSON Lines, with each matching run whole. Leave the fields empty to get every run.
          </p>
        </div>
        <Problem error={error} />
      </form>
      <section class="card padded">
        <div>
          <h2>Verify a download</h2>
          <p class="description">
            This works offline. Get the public key from whoever runs the application, and not along
            with the file.
          </p>
        </div>
        <div class="data">
          <div class="copyable">
            npx toolgate evidence verify toolgate-evidence.jsonl --key public.pem --allow-filtered
          </div>
        </div>
      </section>
      <section class="card padded">
        <div>
          <h2>Prove what was called</h2>
          <p class="description">
            The evidence holds only a digest of each input. Someone who may disclose can download
            one call’s input from its run’s page. The auditor then checks it against the evidence.
          </p>
        </div>
        <div class="data">
          <div class="copyable">
            npx toolgate evidence verify toolgate-evidence.jsonl --key public.pem --allow-filtered
            --disclosure disclosure.json
          </div>
        </div>
      </section>
    </>
  );
}
