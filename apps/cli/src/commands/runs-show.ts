import type { Json, RunStory, StoryCall, StoryStep } from '#core';
import { describeSources } from '../approval-sources.js';
import { defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table, visible } from '../output.js';
import { asBystander, READER_OPTIONS, withReader } from '../reader.js';

export const runsShow = defineCommand({
  options: {
    'reveal-to': {
      value: 'your id',
      help: 'Also show the request, arguments, results, reasons and answer',
    },
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  notes:
    'With --reveal-to, the view is recorded as evidence under that id, so it writes to the store.',
  async run(values, given) {
    const [id, viewerId] = [given.trim().toLowerCase(), values['reveal-to']];
    const story = await withReader(values, async ({ runs }) => {
      const outline = await runs.story(id);
      const revealTo = viewerId && { id: viewerId, tenantId: outline.tenantId, permissions: [] };
      return asBystander(revealTo ? await runs.story(id, { revealTo }) : outline);
    });
    await (values.json ? printJson(story) : print(describe(story)));
  },
});

type Rows = Parameters<typeof table>[0];

const HIDDEN: Record<NonNullable<StoryCall['hidden']>, string> = {
  redacted: 'redacted by a rule; this is what the model got',
  withheld: 'withheld by policy',
  unchecked: 'not shown, since policy has not checked it',
  late: 'the real result came later, and is not shown',
};

function section(title: string, rows: Rows): string[] {
  return rows.length > 0 ? [`${visible(title)}\n${table(rows, '  ')}`] : [];
}

/** As JSON, text cannot pass for the words around it. */
const data = (label: string, value: Json | undefined): Rows =>
  value === undefined ? [] : [[label, JSON.stringify(value)]];

const said = (label: string, text: string | undefined): Rows => (text ? [[label, text]] : []);

function describe(run: RunStory): string {
  const { usage, content, unknownOutcome: doubt } = run;
  const spent = `${run.steps} steps, ${usage.inputTokens} tokens in, ${usage.outputTokens} out`;
  const isReadable = !run.pruned && !run.heldUp;
  const facts = [
    ['Operation', run.operationName],
    ['Status', run.status],
    ...said('Why', run.whyStopped),
    ['Tenant', run.tenantId],
    ['Requester', run.principalId],
    ['Started', run.createdAt],
    ...said('Usage', isReadable ? spent : undefined),
    ...said('Gone', run.gone),
    ...data('Typed', content?.typed),
    ...data('Request', content?.request),
    ...(content?.attachments ?? []).map((each) => ['Attached', each.filename ?? each.mediaType]),
    ...data('Answer', content?.answer),
    ...said('Content', isReadable && !content ? 'not shown; add --reveal-to <your id>' : undefined),
  ];
  const approvals = run.approvals.map((each, index) => [
    each.approvalId,
    each.kind,
    each.toolName,
    each.status,
    each.decisions.map(({ approverId }) => approverId).join(', ') || undefined,
    content?.approvals[index]?.summary ?? '',
  ]);
  const error = content?.unknownOutcome?.error;
  const unsettled = doubt
    ? [
        ['Tool', doubt.toolName],
        ['Key', doubt.idempotencyKey],
        ['Started', doubt.startedAt],
        ...said('Error', error && `${error.name}: ${error.message}`),
        ['Needs', doubt.permission],
        ['Can be ruled out', doubt.settlesAt],
      ]
    : [];
  return [
    ...section(`Run ${run.workflowRunId}`, facts),
    ...section('Outcome to settle', unsettled),
    ...section(
      'Effects',
      run.effects.map((each) => [each.toolName, each.status, each.idempotencyKey]),
    ),
    ...run.calls.flatMap(describeCall),
    ...section('Approvals', approvals),
    ...(content?.approvals.flatMap(describeSources) ?? []),
    ...section('Timeline', run.timeline.filter(({ routine }) => !routine).flatMap(describeStep)),
    ...section(
      'Content seen by',
      run.views.map(({ viewerId, time }) => [time, viewerId]),
    ),
  ].join('\n\n');
}

function describeCall(call: StoryCall): string[] {
  const name = call.toolName ?? JSON.stringify(call.calledAs) ?? 'unknown tool';
  return section(`Call ${call.call + 1}: ${name}`, [
    ['Outcome', call.outcome],
    ...data('Arguments', call.arguments),
    ...data('Input', call.input),
    ...data('Result', call.result),
    ...said(call.result === undefined ? 'Result' : '', call.hidden && HIDDEN[call.hidden]),
  ]);
}

function describeStep(step: StoryStep): Rows {
  const { time, title, subject, actorId, otherRunId, words = [], changes = [] } = step;
  const headline = [subject ? `${title}: ${subject}` : title, actorId && `by ${actorId}`];
  const more = [
    ...words.map((text) => JSON.stringify(text)),
    ...changes.map(
      ({ path, from, to }) => `${path}: ${JSON.stringify(from) ?? '-'} -> ${JSON.stringify(to)}`,
    ),
    step.reason,
    step.details.join('; '),
    otherRunId && `See run ${otherRunId}`,
  ];
  const lines = more.filter(Boolean).map((line) => ['', `  ${line}`]);
  return [[time, headline.filter(Boolean).join(', ')], ...lines];
}
