import { useEffect, useRef, useState } from 'preact/hooks';
import type { ReplayProgress, ReplayReport } from '#core';
import type { ReplayLine, RunningPolicy } from '../../src/api-types.js';
import { request } from '../data/api.js';
import { useDraft } from '../data/drafts.js';
import { count, startOfDay } from '../data/format.js';
import { useAction, useResource } from '../data/hooks.js';
import { readJson } from '../data/read-json.js';
import { noteInUrl, useRoute } from '../data/router.js';
import { Heading, Loaded, Problem } from '../parts/page.js';
import { Findings } from '../parts/replay-findings.js';

/** Reads a replay's lines as they come. */
async function replay(
  body: object,
  signal: AbortSignal,
  onProgress: (progress: ReplayProgress) => void,
): Promise<ReplayReport> {
  const response = await request('replay', body, signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ''; ;) {
    const chunk = await reader?.read().catch(() => undefined);
    if (!chunk || chunk.done) throw new Error('The connection was lost before the replay ended.');
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines.map((text) => JSON.parse(text) as ReplayLine)) {
      if ('report' in line) return line.report;
      if ('error' in line) throw new Error(line.error);
      onProgress(line.progress);
    }
  }
}

/** The last report, so that Back from one of its runs finds it. It shows only while the form says what was tried. */
function useLastReport(form: string) {
  const [text, write] = useDraft('replay report');
  const last = JSON.parse(text || '{}') as { form?: string; report?: ReplayReport };
  const keep = (report?: ReplayReport) => write(JSON.stringify({ form, report }));
  return [last.form === form ? last.report : undefined, keep] as const;
}

export function Replay() {
  return (
    <>
      <Heading
        title="Replay"
        lead="See which past decisions a policy would change. No tool runs, and nothing is stored."
      />
      <Loaded resource={useResource<RunningPolicy>('replay')}>
        {(running) => <Trial running={running} />}
      </Loaded>
    </>
  );
}

function Trial({ running }: { running: RunningPolicy }) {
  const { from = '', to = '', policy: which = 'running' } = useRoute().query;
  const [draft, setDraft] = useDraft('replay policy');
  const [isCleared, setCleared] = useState(false);
  const text =
    draft || isCleared || !running.configuration
      ? draft
      : JSON.stringify(running.configuration, null, 2);
  const [report, setReport] = useLastReport(JSON.stringify([which, text, from, to]));
  const [progress, setProgress] = useState<ReplayProgress>();
  const { busy, error, run } = useAction();
  const stopping = useRef<AbortController>(null);
  useEffect(() => () => stopping.current?.abort(), []);

  const start = async () => {
    const { signal } = (stopping.current = new AbortController());
    setReport();
    setProgress(undefined);
    const policy = which === 'candidate' ? readJson(text, 'The policy') : undefined;
    if (policy === null) throw new Error('The policy must be a JSON object.');
    const range = { from: startOfDay(from) || undefined, to: startOfDay(to, 1) || undefined };
    try {
      setReport(await replay({ policy, ...range }, signal, setProgress));
    } catch (thrown) {
      if (!signal.aborted) throw thrown;
    }
  };

  return (
    <>
      <form
        class="card padded"
        onSubmit={(event) => {
          event.preventDefault();
          void run(start);
        }}
      >
        <div class="filters">
          <label>
            Policy
            <select
              disabled={busy}
              value={which}
              onChange={(event) => noteInUrl({ policy: event.currentTarget.value })}
            >
              <option value="running">The running one</option>
              <option value="candidate">A candidate</option>
            </select>
          </label>
          <label>
            First day
            <input
              type="date"
              disabled={busy}
              value={from}
              onChange={(event) => noteInUrl({ from: event.currentTarget.value })}
            />
          </label>
          <label>
            Last day
            <input
              type="date"
              disabled={busy}
              value={to}
              onChange={(event) => noteInUrl({ to: event.currentTarget.value })}
            />
          </label>
        </div>
        {which === 'candidate' && (
          <label>
            Candidate, as JSON
            <textarea
              class="code"
              rows={14}
              spellcheck={false}
              disabled={busy}
              value={text}
              onInput={({ currentTarget: { value } }) => {
                setDraft(value);
                setCleared(value === '');
              }}
            />
          </label>
        )}
        <p class="hint">
          {which === 'running'
            ? 'This shows what today’s policy, rules and limits make of earlier calls.'
            : `It takes the place of the running policy${running.configuration ? '' : ', which is code'}. Rules and limits stay as they are.`}{' '}
          To try new rules or limits, use <code>toolgate policy replay</code>.
        </p>
        <div class="download">
          <button class="primary" aria-disabled={busy}>
            {busy ? 'Replaying…' : 'Replay'}
          </button>
          {busy && (
            <>
              <button type="button" onClick={() => stopping.current?.abort()}>
                Stop
              </button>
              <p class="use" role="status">
                <progress aria-label="Progress" value={progress?.fraction} />
                {progress && `${count(progress.calls, 'call')} so far`}
              </p>
            </>
          )}
        </div>
        <Problem error={error} />
      </form>
      {report && <Findings report={report} />}
    </>
  );
}
