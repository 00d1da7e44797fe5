import { useContext } from 'preact/hooks';
import type { EnforcementPoint, ReplayedDecision, ReplayReport, UndecidableReason } from '#core';
import { count, duration } from '../data/format.js';
import { Viewer } from '../data/viewer.js';
import { Badge, type Tone } from './badges.js';
import { Notice, Time } from './page.js';

const DECISIONS: Record<ReplayedDecision['decision'], readonly [label: string, tone: Tone]> = {
  ALLOW: ['Allowed', 'good'],
  DENY: ['Denied', 'bad'],
  REQUIRE_APPROVAL: ['Needs approval', 'warn'],
  REQUIRE_CONFIRMATION: ['Needs confirmation', 'warn'],
  REDACT: ['Result redacted', 'warn'],
  WITHHOLD: ['Result withheld', 'warn'],
  HIDDEN: ['Tool not shown', 'bad'],
  NOT_REACHED: ['Not reached', 'bad'],
};

const GATES: Record<EnforcementPoint, string> = {
  BEFORE_TOOL_EXPOSURE: 'at its start, when its tools are chosen',
  BEFORE_PROVIDER_INVOCATION: 'before the model is asked',
  BEFORE_TOOL_EXECUTION: 'at a call',
  BEFORE_TOOL_RESULT_REINJECTION: 'at a result',
  BEFORE_WORKFLOW_RESUME: 'when it is resumed',
  BEFORE_RESPONSE_RETURN: 'before its answer',
};

const UNDECIDABLE: Record<UndecidableReason, string> = {
  'content-gone': 'the run was pruned or erased',
  'newer-format': 'a later release of Toolgate wrote the run',
  'unknown-operation': 'the application no longer has the operation',
  'facts-not-stored': 'what guards, pipes or tracing would say was never stored',
  'input-not-rebuilt': 'a rule or a limit reads a part of the input that cannot be rebuilt',
  'history-gone': 'a rule reads a conversation’s history, part of which has gone',
  'limit-use-unknown': 'calls whose content is gone used the same limit',
};

const number = (amount: number) => amount.toLocaleString('en');

export function Findings({ report }: { report: ReplayReport }) {
  const { tools, stopped, freed, changed, changedCalls, undecidableBy, damagedRuns } = report;
  return (
    <>
      <section class="card padded" aria-label="Result">
        <div role="status">
          <h2>{headlineOf(report)}</h2>
          <p class="description">
            Replayed {count(report.calls, 'call')} in {count(report.runs, 'run')}.
          </p>
        </div>
        {stopped.map(({ runs, enforcementPoint, toolName, reasonCode }) => (
          <Notice key={enforcementPoint + toolName + reasonCode} tone="bad">
            {count(runs, 'run')} would be stopped{runs > 1 && ', each'} {GATES[enforcementPoint]}:{' '}
            <code>{toolName ? `${toolName}, ${reasonCode}` : reasonCode}</code>
          </Notice>
        ))}
        {freed.map(({ runs, enforcementPoint, reasonCode }) => (
          <Notice key={enforcementPoint + reasonCode} tone="warn">
            {count(runs, 'run')} would no longer be stopped{runs > 1 && ', each'}{' '}
            {GATES[enforcementPoint]}: <code>{reasonCode}</code>
          </Notice>
        ))}
        {Object.entries(undecidableBy).map(([reason, calls]) => (
          <Notice key={reason} tone="warn">
            {count(calls, 'call')} cannot be decided: {UNDECIDABLE[reason as UndecidableReason]}.
          </Notice>
        ))}
        {damagedRuns > 0 && (
          <Notice tone="bad">
            Left out: {count(damagedRuns, 'run')} that failed the integrity check.
          </Notice>
        )}
        {tools.length > 0 && (
          <table class="tally">
            <thead>
              <tr>
                <th>Tool</th>
                <th>Calls</th>
                <th>Changed</th>
                <th>Undecidable</th>
              </tr>
            </thead>
            <tbody>
              {tools.map((tool) => (
                <tr key={tool.toolName}>
                  <th scope="row">
                    <code>{tool.toolName}</code>
                    {tool.hiddenInRuns > 0 && (
                      <small>Newly hidden in {count(tool.hiddenInRuns, 'run')}</small>
                    )}
                    {tool.shownInRuns > 0 && (
                      <small>Newly shown in {count(tool.shownInRuns, 'run')}</small>
                    )}
                  </th>
                  <td>{number(tool.calls)}</td>
                  <td>{tool.changed > 0 ? <strong>{number(tool.changed)}</strong> : 0}</td>
                  <td>{number(tool.undecidable)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )}
      </section>
      {changed.length > 0 && (
        <section class="card padded">
          <h2>
            {changed.length < changedCalls ? `The first ${changed.length} changes` : 'Changes'}
          </h2>
          <ol class="shifts">
            {changed.map(({ workflowRunId, call, toolName, time, before, after }) => (
              <li key={`${workflowRunId}-${call}`}>
                <div>
                  <RunLink id={workflowRunId} label={`${toolName}, call ${call + 1}`} />
                  <Time at={time} />
                </div>
                <Decision label="Was" of={before} />
                <Decision label="Would be" of={after} />
              </li>
            ))}
          </ol>
        </section>
      )}
    </>
  );
}

function headlineOf({ unchanged, calls, changedCalls, undecidable }: ReplayReport): string {
  if (changedCalls > 0) return `${count(changedCalls, 'call')} would be decided otherwise`;
  if (!unchanged) return 'No call would be decided otherwise, but runs would change';
  if (calls === undecidable)
    return calls === 0 ? 'No calls were made in this period' : 'No call can be decided';
  return undecidable > 0 ? 'Nothing that can be decided would change' : 'Nothing would change';
}

function RunLink({ id, label }: { id: string; label: string }) {
  const { areas } = useContext(Viewer);
  return areas.includes('runs') ? (
    <a href={`#/runs/${id}`}>{label}</a>
  ) : (
    <span>
      {label} of <code>{id}</code>
    </span>
  );
}

function Decision({
  label,
  of: { decision, reasonCode, requirement },
}: {
  label: string;
  of: ReplayedDecision;
}) {
  const [name, tone] = DECISIONS[decision];
  const terms =
    requirement &&
    [
      `${count(requirement.quorum, 'approver')} with ${requirement.permissions.join(' and ')}`,
      requirement.timeoutMs === undefined ? [] : `within ${duration(requirement.timeoutMs)}`,
      requirement.exceededLimits ? `past ${requirement.exceededLimits.join(' and ')}` : [],
    ]
      .flat()
      .join(', ');
  return (
    <div>
      <span>
        <small>{label}</small> <Badge tone={tone}>{name}</Badge>
      </span>
      {(terms ?? reasonCode) && <small>{terms ?? reasonCode}</small>}
    </div>
  );
}
