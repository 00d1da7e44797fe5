import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useDraft } from '../data/drafts.js';
import { useAction } from '../data/hooks.js';
import { Problem } from './page.js';

interface Props {
  /** On the button that asks, and on the one that confirms. */
  label: string;
  /** The question, such as "Pause refund?". */
  title: string;
  /** What it is about, such as a run's id. A half-written reason is kept under this. */
  subject: string;
  look?: 'primary' | 'danger';
  disabled?: boolean;
  /** The dialog closes if this succeeds, and otherwise shows the error. */
  action: (reason: string) => Promise<unknown>;
  /** What will follow, and any further fields. */
  children: ComponentChildren;
}

/** A button whose action waits for a second yes and a reason. */
export function Confirm(props: Props) {
  const { label, look, disabled } = props;
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button
        type="button"
        class={look}
        disabled={disabled}
        aria-haspopup="dialog"
        onClick={() => setAsking(true)}
      >
        {label}
      </button>
      {asking && <Question {...props} onClose={() => setAsking(false)} />}
    </>
  );
}

function Question(props: Props & { onClose: () => void }) {
  const { label, title, subject, look, action, children, onClose } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [reason, setReason] = useDraft(`${label} ${subject}`);
  const { busy, error, run } = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event) => {
    event.preventDefault();
    void run(async () => {
      if (!reason.trim()) throw new Error('Give a reason first.');
      await action(reason.trim());
      setReason('');
      dialog.current?.close();
    });
  };
  return (
    <dialog class="card" ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <form class="padded" onSubmit={submit}>
        <h2 id={titleId}>{title}</h2>
        <div class="consequence">{children}</div>
        <label>
          Reason
          <textarea
            rows={3}
            maxLength={2000}
            aria-required
            value={reason}
            onInput={(event) => setReason(event.currentTarget.value)}
          />
        </label>
        <Problem error={error} />
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Go back
          </button>
          <button class={look ?? 'primary'} aria-disabled={busy}>
            {label}
          </button>
        </div>
      </form>
    </dialog>
  );
}
