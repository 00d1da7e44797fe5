import { expect, test } from '@jest/globals';
import { PolicyViolationException } from '../contracts/policy-exceptions.js';
import { deny } from '../contracts/reason-codes.js';
import { ProviderException } from '../shared/errors/provider-exception.js';
import {
  LimitExceededException,
  RunInterruptedException,
  ToolOutcomeUnknownException,
} from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import { statusAfterError } from './after-error.js';
import { RunState } from './run-state.js';

const settings = { recovery: { maxAttempts: 2 }, settleGraceMs: 500 };
const [NOW, LATER, DEADLINE] = [1000, 1050, 2000];

const status = (name, more) => ({ type: 'status', status: name, at: 0, ...more });
const recovered = status('running', { background: true });
const intent = { type: 'intent', call: 0, attempt: 1, deadline: DEADLINE, tool: {}, shares: [] };
const ended = (ok) => [intent, { type: 'outcome', call: 0, outcome: { ok, content: '' } }];
const decided = (approves) => [
  { type: 'requested', call: 0, id: 'a', kind: 'approval', quorum: 1 },
  status('suspended'),
  { type: 'voted', id: 'a', approves },
  status('running'),
];
const RUNS = {
  new: [],
  paid: ended(true),
  declined: ended(false),
  approved: decided(true),
  rejected: decided(false),
  'in doubt': [intent],
  'paid, and out of attempts': [...ended(true), recovered, recovered],
  'in doubt, and out of attempts': [intent, recovered, recovered],
};
const ERRORS = {
  shutdown: new RunInterruptedException('shutdown'),
  disconnect: new RunInterruptedException('aborted'),
  timeout: new RunInterruptedException('timeout'),
  outage: new ProviderException('unavailable'),
  'bad request': new ProviderException('bad-request'),
  'store outage': new StoreException('Down'),
  'policy outage': new PolicyViolationException('BEFORE_TOOL_EXECUTION', deny('policy-error')),
  denial: new PolicyViolationException('BEFORE_TOOL_EXECUTION', deny('tool-not-allowed')),
  'denied resume': new PolicyViolationException(
    'BEFORE_WORKFLOW_RESUME',
    deny('resume-not-allowed'),
  ),
  bound: new LimitExceededException('maxSteps', 1),
  'vain reconcile': new ToolOutcomeUnknownException('debit', 'c', 'run-0'),
};

const handedOver = { status: 'ready', wakeAt: NOW, excused: true };
const waitedOut = { status: 'ready', wakeAt: LATER, excused: true };
const retried = { status: 'ready', wakeAt: LATER };
const interrupted = { status: 'interrupted' };

test.each([
  ['new', 'shutdown', 'caller', interrupted],
  ['new', 'disconnect', 'caller', { ...interrupted, abandoned: true }],
  ['new', 'outage', 'caller', interrupted],
  ['new', 'store outage', 'resumer', interrupted],
  ['new', 'outage', 'recovery', retried],
  ['new', 'shutdown', 'recovery', handedOver],
  ['new', 'denial', 'caller', { status: 'failed' }],
  ['declined', 'outage', 'caller', interrupted],
  ['paid', 'shutdown', 'caller', handedOver],
  ['paid', 'disconnect', 'caller', handedOver],
  ['paid', 'outage', 'caller', waitedOut],
  ['paid', 'timeout', 'caller', waitedOut],
  ['paid', 'store outage', 'caller', waitedOut],
  ['paid', 'policy outage', 'caller', retried],
  ['paid', 'bad request', 'caller', interrupted],
  ['paid', 'bad request', 'recovery', retried],
  ['paid', 'bound', 'caller', { status: 'failed' }],
  ['paid, and out of attempts', 'outage', 'recovery', waitedOut],
  ['paid, and out of attempts', 'policy outage', 'recovery', interrupted],
  ['approved', 'disconnect', 'resumer', handedOver],
  ['approved', 'policy outage', 'resumer', retried],
  ['approved', 'denied resume', 'resumer', interrupted],
  ['rejected', 'shutdown', 'resumer', handedOver],
  ['rejected', 'outage', 'resumer', interrupted],
  ['in doubt', 'denial', 'caller', { status: 'unknown' }],
  ['in doubt', 'disconnect', 'caller', { status: 'unknown', abandoned: true }],
  ['in doubt', 'shutdown', 'caller', { status: 'unknown', wakeAt: NOW }, true],
  ['in doubt', 'vain reconcile', 'caller', { status: 'unknown', wakeAt: DEADLINE + 500 }, true],
  ['in doubt, and out of attempts', 'vain reconcile', 'recovery', { status: 'unknown' }, true],
])(
  'a run that is %s, after a %s under its %s',
  (...[runName, errorName, holder, expected, canSettle]) => {
    const run = new RunState('run', { type: 'started', attributes: {} });
    const message = { role: 'assistant', text: '', calls: [{ id: 'c', name: 'debit' }] };
    for (const entry of [{ type: 'replied', message }, ...RUNS[runName]]) run.apply(entry);
    const error = ERRORS[errorName];
    const abandoned = errorName === 'disconnect';
    const stop = { error, holder, abandoned, canSettle, now: NOW, retryDelayMs: LATER - NOW };

    const { failure, ...change } = statusAfterError(run, stop, settings);
    expect(change).toEqual(expected);
    // A run that goes no further by itself keeps its error, for whoever asks later.
    const isKept = expected.status === 'failed' || expected.status === 'interrupted';
    expect(failure?.name).toBe(isKept ? error.name : undefined);
  },
);
