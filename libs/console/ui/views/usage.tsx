import type { ComponentChildren } from 'preact';
import type { UsageTotals } from '#core';
import type { ConsoleUsage } from '../../src/api-types.js';
import { withQuery } from '../data/api.js';
import { count, duration } from '../data/format.js';
import { useLive, useResource } from '../data/hooks.js';
import { setFilters, useRoute } from '../data/router.js';
import { BarChart } from '../parts/bar-chart.js';
import { Empty, Heading, Loaded, Notice } from '../parts/page.js';
import { Text } from '../parts/text.js';

const DAY_MS = 86_400_000;
const PERIODS = ['7', '30', '90', '365'];
const GROUPS = { day: 'Day', operation: 'Operation', model: 'Model', principal: 'Requester' };

type Row = ConsoleUsage['rows'][number];

const dayName = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeZone: 'UTC' });
const nameOfDay = (day: string) => dayName.format(new Date(day));
const number = (value: number) => value.toLocaleString('en');

/** A cost that is small must not be rounded to nothing. */
const money = (value: number, roundingMode?: 'floor') =>
  value.toLocaleString('en', {
    roundingMode,
    minimumFractionDigits: 2,
    maximumFractionDigits: value > 0 && value < 1 ? 2 - Math.ceil(Math.log10(value)) : 2,
  });

function costOf({ cost, pricedCost }: Pick<UsageTotals, 'cost' | 'pricedCost'>): string {
  if (cost !== undefined) return money(cost);
  return pricedCost > 0 ? `over ${money(pricedCost, 'floor')}` : 'Unknown';
}

const waitOf = (ms: number | undefined) => (ms === undefined ? 'None decided' : duration(ms));

export function Usage() {
  const { query } = useRoute();
  const period = PERIODS.find((each) => each === query.days) ?? '30';
  const by = Object.keys(GROUPS).find((each) => each === query.by) ?? 'day';
  const days = Array.from({ length: Number(period) }, (_, index) =>
    new Date(Date.now() - (Number(period) - 1 - index) * DAY_MS).toJSON().slice(0, 10),
  );
  const daily = useResource<ConsoleUsage>(withQuery('usage', { by: 'day', from: days[0] }));
  useLive(daily.reload, 30_000);
  return (
    <>
      <Heading
        title="Usage"
        lead="What runs used and cost, by UTC day. A run counts once it stops or waits."
      >
        <Choice label="Period" name="days" value={period}>
          {PERIODS.map((each) => (
            <option key={each} value={each}>
              Last {each} days
            </option>
          ))}
        </Choice>
      </Heading>
      <Loaded resource={daily}>
        {(report) => (
          <>
            <Gaps report={report} />
            {report.rows.length === 0 ? (
              <Empty icon="chart" title="Nothing was used">
                No run has stopped in this period.
              </Empty>
            ) : (
              <>
                <Charts days={days} report={report} />
                <section class="card">
                  <header class="figures-head">
                    <h2>Figures</h2>
                    <Choice label="Sum by" name="by" value={by}>
                      {Object.entries(GROUPS).map(([value, label]) => (
                        <option key={value} value={value}>
                          {label}
                        </option>
                      ))}
                    </Choice>
                  </header>
                  {by === 'day' ? (
                    <Figures by={by} report={{ ...report, rows: report.rows.toReversed() }} />
                  ) : (
                    <Breakdown by={by} from={days[0]} />
                  )}
                </section>
              </>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Choice(props: {
  label: string;
  name: string;
  value: string;
  children: ComponentChildren;
}) {
  return (
    <select
      aria-label={props.label}
      value={props.value}
      onChange={(event) => setFilters({ [props.name]: event.currentTarget.value })}
    >
      {props.children}
    </select>
  );
}

function Gaps({ report: { total, incomplete } }: { report: ConsoleUsage }) {
  const { unpricedTokens, unreportedRequests, runsOfUnknownUsage } = total;
  const gaps = [
    unpricedTokens > 0 && `${count(unpricedTokens, 'token')} of models that have no prices`,
    unreportedRequests > 0 && `${count(unreportedRequests, 'request')} that reported no tokens`,
    runsOfUnknownUsage > 0 && `${count(runsOfUnknownUsage, 'run')} pruned before the upgrade`,
  ].filter(Boolean);
  return (
    <>
      {incomplete && (
        <Notice tone="warn">Runs from before the upgrade are still being counted.</Notice>
      )}
      {gaps.length > 0 && (
        <Notice tone="warn">
          The cost leaves out {gaps.join(', and ')}. The chart outlines those days.
        </Notice>
      )}
    </>
  );
}

function Charts({ days, report: { rows, total } }: { days: string[]; report: ConsoleUsage }) {
  const byDay = new Map(rows.map((row) => [row.day, row]));
  const daily = days.map((day) => ({ label: nameOfDay(day), row: byDay.get(day) }));
  const counted = (field: 'calls' | 'denials') =>
    daily.map(({ label, row }) => {
      const value = row?.[field] ?? 0;
      return { label, value, text: number(value) };
    });
  const costs = daily.map(({ label, row = { cost: 0, pricedCost: 0 } }) => ({
    label,
    value: row.pricedCost,
    text: costOf(row),
    isPartial: row.cost === undefined,
  }));
  const waits = daily.map(({ label, row }) => ({
    label,
    value: row?.meanApprovalMs ?? 0,
    text: waitOf(row?.meanApprovalMs),
  }));
  return (
    <div class="charts">
      <BarChart title="Cost" total={costOf(total)} tone="accent" bars={costs} />
      <BarChart title="Calls" total={number(total.calls)} tone="accent" bars={counted('calls')} />
      <BarChart
        title="Denials"
        total={number(total.denials)}
        tone="bad"
        bars={counted('denials')}
      />
      <BarChart
        title="Mean time to approval"
        total={waitOf(total.meanApprovalMs)}
        tone="good"
        bars={waits}
      />
    </div>
  );
}

function Breakdown({ by, from }: { by: string; from: string | undefined }) {
  const resource = useResource<ConsoleUsage>(withQuery('usage', { by, from }));
  useLive(resource.reload, 30_000);
  return <Loaded resource={resource}>{(report) => <Figures by={by} report={report} />}</Loaded>;
}

function nameOf({ day, operationName, providerName, modelName, principalId }: Row) {
  if (day) return nameOfDay(day);
  const name = operationName ?? principalId ?? (modelName && `${modelName} (${providerName})`);
  return name ? <Text>{name}</Text> : <i>{modelName === null ? 'No model' : 'Anonymous'}</i>;
}

const COLUMNS: readonly [string, (totals: UsageTotals) => string][] = [
  ['Cost', costOf],
  ['Runs', ({ runs }) => number(runs)],
  ['Calls', ({ calls }) => number(calls)],
  ['Denials', ({ denials }) => number(denials)],
  ['Time to approval', ({ meanApprovalMs: ms }) => (ms === undefined ? '–' : duration(ms))],
  ['Input tokens', ({ inputTokens }) => number(inputTokens)],
  ['Output tokens', ({ outputTokens }) => number(outputTokens)],
];

function Figures({ by, report: { rows, total, groups } }: { by: string; report: ConsoleUsage }) {
  const group = GROUPS[by as keyof typeof GROUPS];
  const line = (name: ComponentChildren, totals: UsageTotals, key?: number) => (
    <tr key={key}>
      <th scope="row">{name}</th>
      {COLUMNS.map(([label, text]) => (
        <td key={label}>{text(totals)}</td>
      ))}
    </tr>
  );
  return (
    <div class="figures" role="region" aria-label={`Usage by ${group.toLowerCase()}`} tabIndex={0}>
      <table>
        {groups > rows.length && (
          <caption class="hint">
            The {rows.length} of {number(groups)} that used most tokens. The total is of all.
          </caption>
        )}
        <thead>
          <tr>
            {[group, ...COLUMNS.map(([label]) => label)].map((label) => (
              <th key={label} scope="col">
                {label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{rows.map((row, index) => line(nameOf(row), row, index))}</tbody>
        <tfoot>{line('Total', total)}</tfoot>
      </table>
    </div>
  );
}
