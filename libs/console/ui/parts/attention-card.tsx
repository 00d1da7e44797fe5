import type { ComponentChildren } from 'preact';
import { useContext, useId, useState } from 'preact/hooks';
import type { Delivery } from '#core';
import type { ShownItem } from '../../src/api-types.js';
import { post } from '../data/api.js';
import { count } from '../data/format.js';
import { useAction } from '../data/hooks.js';
import { Viewer } from '../data/viewer.js';
import { Badge, STATUSES, type Tone } from './badges.js';
import { Origin, Requester } from './call.js';
import { Confirm } from './confirm.js';
import { Fact, Problem, Time } from './page.js';
import { AcknowledgeButton, CancelButton, ConflictText, ContinueButton } from './run-buttons.js';
import { Text } from './text.js';
import { UnknownCard } from './unknown-card.js';
import { Verdict } from './verdict.js';

type Item = Exclude<ShownItem, { kind: 'unknown-outcome' }>;
type OnDone = (title: string) => void;

/** How one kind of item reads. */
interface Wording {
  readonly badge: readonly [string, Tone];
  readonly title: string;
  readonly explanation: ComponentChildren;
  readonly facts?: ComponentChildren;
  /** Absent if nothing can be done from here. */
  readonly buttons?: ComponentChildren;
}

const HELD_UP: Record<(Item & { kind: 'held-up' })['reason'], string> = {
  'unknown-operation':
    'This server does not have its operation. Deploy it again, or list its old name in formerNames.',
  'unknown-tool':
    'This server does not have the tool of its next call. Deploy it again, or list its old name in formerNames.',
  'newer-format': 'A later release of Toolgate has written to it, and only that one can go on.',
  'not-taken': 'This server could continue it. Recovery is switched off, down or far behind.',
  unreadable: 'It does not open. Its secret is no longer configured, or its rows were edited.',
};

const keyFacts = (writes: readonly { toolName?: string; idempotencyKey: string }[]) =>
  writes.map(({ toolName = 'the write', idempotencyKey }) => (
    <Fact label={`Idempotency key of ${toolName}`}>
      <code class="copyable">{idempotencyKey}</code>
    </Fact>
  ));

function wordingOf(item: Item, onDone: OnDone): Wording {
  const acting = { run: item.run, onDone };
  switch (item.kind) {
    case 'conflict':
      return {
        badge: ['Conflict', 'bad'],
        title: 'A late result contradicts the settlement',
        explanation: item.conflicts.map((conflict) => (
          <p>
            <ConflictText conflict={conflict} />
          </p>
        )),
        facts: keyFacts(item.conflicts),
        buttons: <AcknowledgeButton {...acting} kind="conflict" />,
      };
    case 'stopped': {
      const made = item.effects.filter(({ status }) => status === 'done');
      const { owedTool } = item;
      const names = [...new Set(made.map(({ toolName }) => toolName))].join(' and ');
      return {
        badge: [owedTool ? 'Stopped at an approved call' : 'Stopped after a write', 'warn'],
        title: owedTool ? `Stopped at ${owedTool}` : `Stopped after ${names}`,
        explanation: (
          <p>
            {item.failureMessage ?? 'The run was cancelled.'}
            {made.length > 0 &&
              ` It had made ${count(made.length, 'write')}, and its work may be half done.`}
            {owedTool && ' An approved call is still to be made, if the run is continued.'}
          </p>
        ),
        facts: keyFacts(made),
        buttons: (
          <>
            {item.canContinue && <ContinueButton {...acting} />}
            <AcknowledgeButton {...acting} kind="stopped" />
            {item.canContinue && <CancelButton {...acting} />}
          </>
        ),
      };
    }
    case 'held-up':
      return {
        badge: ['Held up', 'warn'],
        title: 'No process takes this run',
        explanation: <p>{HELD_UP[item.reason]}</p>,
        facts: item.toolName && (
          <Fact label="Missing tool">
            <code>{item.toolName}</code>
          </Fact>
        ),
        buttons: item.reason !== 'newer-format' && item.reason !== 'unreadable' && (
          <>
            {item.reason === 'not-taken' && item.run.status === 'ready' && (
              <ContinueButton {...acting} />
            )}
            <CancelButton {...acting} />
          </>
        ),
      };
    case 'undelivered': {
      const { type, listener, status, attempts, error } = item.delivery;
      return {
        badge: ['Undelivered', 'plain'],
        title: `${type} has not reached ${listener}`,
        explanation: (
          <p>
            {status === 'failed'
              ? `It was tried ${count(attempts, 'time')}, and is not tried again by itself.`
              : 'No running process has this listener. It is delivered as soon as one does.'}
          </p>
        ),
        facts: error && (
          <Fact label="Last error">
            <Text>{error}</Text>
          </Fact>
        ),
        buttons: <DeliveryButtons delivery={item.delivery} onDone={onDone} />,
      };
    }
  }
}

function DeliveryButtons({ delivery, onDone }: { delivery: Delivery; onDone: OnDone }) {
  const { deliveryId, status } = delivery;
  const { busy, error, run } = useAction();
  const send = async (route: string, title: string, body = {}) => {
    await post(`deliveries/${deliveryId}/${route}`, body);
    onDone(title);
  };
  return (
    <>
      {status === 'failed' && (
        <button
          class="primary"
          aria-disabled={busy}
          onClick={() => run(() => send('retry', 'Sent again'))}
        >
          Send again
        </button>
      )}
      <Confirm
        label="Discard"
        title="Discard this event?"
        subject={deliveryId}
        look="danger"
        action={(reason) => send('discard', 'Discarded', { reason })}
      >
        <p>Its listener will never get it. The run itself is not changed.</p>
      </Confirm>
      <Problem error={error} />
    </>
  );
}

/** `gone` means that the server no longer lists the item. */
export function AttentionCard({ item, gone }: { item: ShownItem; gone: boolean }) {
  if (item.kind !== 'unknown-outcome') return <Card item={item} gone={gone} />;
  return <UnknownCard run={{ ...item.run, unknownOutcome: item.outcome }} gone={gone} />;
}

function Card({ item, gone }: { item: Item; gone: boolean }) {
  const mayAct = useContext(Viewer).areas.includes('act');
  const [done, setDone] = useState<string>();
  const { badge, title, explanation, facts, buttons } = wordingOf(item, setDone);
  const titleId = useId();
  return (
    <article class="card call" aria-labelledby={titleId}>
      <div class="call-body">
        <header>
          <p class="call-source">
            <Badge tone={badge[1]}>{badge[0]}</Badge>
            <Origin {...item.run} />
          </p>
          <h2 id={titleId}>{title}</h2>
        </header>
        {explanation}
        <dl class="facts">
          <Requester id={item.run.principalId} />
          <Fact label="Since">
            <Time at={item.since} relative />
          </Fact>
          {!gone && <Fact label="Run">{STATUSES[item.run.status][0]}</Fact>}
          {facts}
        </dl>
      </div>
      <div class="call-side">
        {gone ? (
          <Verdict tone="good" title={done ?? 'Dealt with'} focus={done !== undefined}>
            {done ? 'It has left the list.' : 'Someone else has seen to it, or it has moved on.'}
          </Verdict>
        ) : mayAct && buttons ? (
          <div class="actions stacked">{buttons}</div>
        ) : (
          <Verdict tone="warn" title={buttons ? 'Waits for an operator' : 'Waits for a deploy'}>
            {buttons ? 'You lack the permission to act on it.' : 'This server cannot change it.'}
          </Verdict>
        )}
      </div>
    </article>
  );
}
