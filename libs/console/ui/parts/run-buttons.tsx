import type { Conflict, RunHeader } from '#core';
import { post } from '../data/api.js';
import { Confirm } from './confirm.js';
import { Time } from './page.js';
import { Text } from './text.js';

interface Props {
  run: Pick<RunHeader, 'workflowRunId' | 'status'>;
  /** Gets the title of what was done. */
  onDone?: (title: string) => void;
}

function acting({ run, onDone }: Props, route: string, title: string, more = {}) {
  return async (reason: string) => {
    await post(`runs/${run.workflowRunId}/${route}`, { ...more, reason });
    onDone?.(title);
  };
}

export function CancelButton(props: Props) {
  const { workflowRunId, status } = props.run;
  return (
    <Confirm
      label="Cancel run"
      title="Cancel this run?"
      subject={workflowRunId}
      look="danger"
      action={acting(props, 'cancel', 'Cancelled')}
    >
      <p>It ends for good, and its approvals are closed. Writes that it has made are not undone.</p>
      {['running', 'pending'].includes(status) && (
        <p>A write that is under way may still take effect. No further one starts.</p>
      )}
      {status === 'unknown' && <p>Its unknown outcome still has to be settled.</p>}
    </Confirm>
  );
}

export function ContinueButton(props: Props) {
  return (
    <Confirm
      label="Continue run"
      title="Continue this run?"
      subject={props.run.workflowRunId}
      look="primary"
      action={acting(props, 'continue', 'Continued')}
    >
      <p>
        It goes on from where it stopped, and may make further writes. Policy is asked again, and no
        write that it has made is repeated.
      </p>
      <p>Its requester may have been told that it failed. Check that they still want it.</p>
    </Confirm>
  );
}

export function AcknowledgeButton(props: Props & { kind: 'conflict' | 'stopped' }) {
  const { kind, run } = props;
  return (
    <Confirm
      label="Acknowledge"
      title={kind === 'conflict' ? 'Acknowledge this conflict?' : 'Acknowledge this stop?'}
      subject={`${kind} ${run.workflowRunId}`}
      action={acting(props, 'acknowledge', 'Acknowledged', { kind })}
    >
      <p>This only takes it off the list. Put things right downstream first, and say how.</p>
    </Confirm>
  );
}

/** What a conflict means, and what to check. */
export function ConflictText({ conflict }: { conflict: Conflict }) {
  const { toolName = 'The write', happened, settledBy, reportedAt } = conflict;
  return (
    <>
      <strong>
        {toolName} {happened ? 'did happen' : 'did not happen'}
      </strong>
      , according to a result that came on <Time at={reportedAt} />.{' '}
      {settledBy ? <Text>{settledBy}</Text> : 'An earlier report'} had said that it{' '}
      {happened
        ? 'did not. Check that it has not been made a second time since.'
        : 'did. Toolgate still counts it as made, so check whether it is owed.'}
    </>
  );
}
