import type { CallOutcome } from '#core';
import type { Tone } from '../parts/badges.js';

export const OUTCOMES: Record<CallOutcome, readonly [label: string, tone: Tone]> = {
  waiting: ['Awaiting a person', 'warn'],
  paused: ['Paused', 'warn'],
  open: ['Not finished', 'accent'],
  pending: ['Awaiting its result', 'accent'],
  unknown: ['Outcome unknown', 'warn'],
  done: ['Done', 'good'],
  failed: ['Failed', 'bad'],
  repeated: ['Already done', 'plain'],
  denied: ['Denied', 'bad'],
  declined: ['Declined', 'bad'],
  'not-run': ['Not run', 'plain'],
};

export const NO_SUCH_TOOL = 'unknown tool';
