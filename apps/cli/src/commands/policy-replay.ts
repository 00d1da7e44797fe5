import type { ReplayedDecision, ReplayOptions, ReplayProgress, ReplayReport } from '#core';
import { EXPORT_OPTION, exportsOf, MODULE_NOTE, withApplication } from '../application.js';
import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { readJsonFile } from '../files.js';
import { print, printJson, showStatus, table, visible, warn } from '../output.js';
import { READER_OPTIONS, withReader } from '../reader.js';
import { describeRequirement } from '../requirement.js';
import { readTenant, TENANT_OPTIONS } from '../tenant.js';

const PARTS = ['policy', 'rules', 'limits'];

export const policyReplay = defineCommand({
  options: {
    candidate: {
      value: 'path',
      help: "A module or a JSON file with policy, rules or limits to try. Default: the application's own",
    },
    from: { value: 'time', help: 'Only decisions made at or after this' },
    to: { value: 'time', help: 'Only decisions made before this' },
    ...TENANT_OPTIONS,
    list: { value: 'count', help: 'How many changes to list. Default: 50, or 1000 with --json' },
    'fail-on-change': {
      help: 'Exit with 1 if anything would change, or if no call can be decided',
    },
    'max-undecidable': {
      value: 'count',
      help: 'Exit with 1 if more calls than this are undecidable',
    },
    ...EXPORT_OPTION,
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  notes: `${MODULE_NOTE}\nNo tool runs, and the store is only read. Progress goes to standard error.`,
  async run(values, path) {
    const { from, to, json } = values;
    const maxListed = readCount('list', values.list) ?? (json ? undefined : 50);
    const maxUndecidable = readCount('max-undecidable', values['max-undecidable']);
    const options = { from, to, ...readTenant(values), maxListed, onProgress };

    const report = await withReader(values, (reader) =>
      withApplication(path, values.export, async (application) => {
        const candidate =
          values.candidate === undefined ? {} : await readCandidate(values.candidate);
        return application.replayFrom(await reader.runtime.start(), { ...candidate, ...options });
      }),
    ).finally(() => showStatus(undefined));
    await (json ? printJson(report) : print(describe(report)));

    const failure = failureOf(report, values['fail-on-change'], maxUndecidable);
    if (failure) warn(`FAILED: ${failure}.`);
    return failure ? 1 : 0;
  },
});

function readCount(option: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new CliError(`--${option} must be a whole number.`);
}

async function readCandidate(path: string): Promise<ReplayOptions> {
  const isJson = path.endsWith('.json');
  const found = Object.entries(
    (isJson ? await readJsonFile('candidate', path) : await exportsOf(path)) ?? {},
  );
  const parts = found.filter(([name]) => PARTS.includes(name));
  // A module may export more, but in JSON anything else is a slip that would try nothing.
  if (parts.length > 0 && (!isJson || parts.length === found.length))
    return Object.fromEntries(parts);
  throw new CliError(
    isJson
      ? 'The candidate must be an object with policy, limits or both, such as { "policy": { "allowedTools": [] } }.'
      : `The candidate exports none of ${PARTS.join(', ')}.`,
  );
}

function onProgress({ fraction, calls, changedCalls }: ReplayProgress): void {
  showStatus(`Replaying: ${Math.floor(100 * fraction)}%, ${calls} calls, ${changedCalls} changed`);
}

/** A job that is pointed at an empty store, or the wrong dates, must not pass. */
function failureOf(report: ReplayReport, onChange = false, maxUndecidable = Infinity) {
  const { calls, undecidable, damagedRuns } = report;
  if (undecidable > maxUndecidable) return `more than ${maxUndecidable} calls are undecidable`;
  if (!onChange) return undefined;
  if (!report.unchanged) return 'the candidate changes what happened';
  if (damagedRuns > 0) return 'some runs failed their integrity check';
  return calls === undecidable
    ? 'no call could be decided, so the replay shows nothing'
    : undefined;
}

function describeDecision({ decision, reasonCode, requirement }: ReplayedDecision): string {
  const detail = requirement ? describeRequirement(requirement) : reasonCode;
  return detail ? `${decision} (${detail})` : decision;
}

function describe(report: ReplayReport): string {
  const { runs, calls, changedCalls, undecidable, tools, stopped, freed, changed } = report;
  const block = (title: string, rows: (string | number | undefined)[][], heading?: string[]) =>
    rows.length > 0 ? `${visible(title)}\n${table(heading ? [heading, ...rows] : rows, '  ')}` : [];
  const stops = (title: string, found: ReplayReport['stopped']) =>
    block(
      title,
      found.map((stop) => [
        stop.runs,
        stop.enforcementPoint,
        stop.toolName,
        stop.reasonCode,
        stop.workflowRunId,
      ]),
      ['RUNS', 'AT', 'TOOL', 'REASON', 'FIRST RUN'],
    );
  return [
    `Replayed ${calls} calls of ${runs} runs: ${changedCalls} would change, ${undecidable} undecidable.`,
    block(
      'By tool',
      tools.map((tool) => [
        tool.toolName,
        tool.calls,
        tool.changed,
        tool.undecidable,
        tool.hiddenInRuns,
        tool.shownInRuns,
      ]),
      ['TOOL', 'CALLS', 'CHANGED', 'UNDECIDABLE', 'HIDDEN IN RUNS', 'SHOWN IN RUNS'],
    ),
    stops('Runs that would be stopped', stopped),
    stops('Runs that would no longer be stopped', freed),
    block(
      changed.length < changedCalls ? `The first ${changed.length} changes` : 'Changes',
      changed.map(({ time, workflowRunId, call, toolName, enforcementPoint, before, after }) => [
        time,
        workflowRunId,
        call,
        enforcementPoint === 'BEFORE_TOOL_EXECUTION' ? toolName : `${toolName} (result)`,
        describeDecision(before),
        describeDecision(after),
      ]),
      ['TIME', 'RUN', 'CALL', 'TOOL', 'WAS', 'WOULD BE'],
    ),
    block('Undecidable', Object.entries(report.undecidableBy)),
    report.damagedRuns > 0 ? `${report.damagedRuns} damaged runs were left out.` : [],
  ]
    .flat()
    .join('\n\n');
}
