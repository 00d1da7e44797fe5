import type { ComponentChildren } from 'preact';
import type { RiskLevel, RunStatus } from '#core';
import { words } from '../data/format.js';

export type Tone = 'plain' | 'accent' | 'good' | 'warn' | 'bad';

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const RISKS: Record<RiskLevel, Tone> = {
  LOW: 'plain',
  MEDIUM: 'accent',
  HIGH: 'warn',
  CRITICAL: 'bad',
};

export function RiskBadge({ risk }: { risk: RiskLevel | undefined }) {
  return (
    <Badge tone={risk ? RISKS[risk] : 'warn'}>{risk ? `${words(risk)} risk` : 'Unrated'}</Badge>
  );
}

export const STATUSES: Record<RunStatus, readonly [label: string, tone: Tone]> = {
  running: ['Running', 'accent'],
  suspended: ['Awaiting a person', 'warn'],
  unknown: ['Outcome unknown', 'warn'],
  pending: ['Awaiting a result', 'accent'],
  paused: ['Paused', 'warn'],
  ready: ['Ready to go on', 'accent'],
  interrupted: ['Interrupted', 'warn'],
  completed: ['Completed', 'good'],
  failed: ['Failed', 'bad'],
  cancelled: ['Cancelled', 'plain'],
};

export function StatusBadge({ status }: { status: RunStatus }) {
  const [label, tone] = STATUSES[status];
  return <Badge tone={tone}>{label}</Badge>;
}
