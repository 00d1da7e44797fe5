import type { ComponentChildren } from 'preact';
import type { Tone } from './badges.js';
import { Icon } from './icon.js';
import { useFocus } from './page.js';

interface Props {
  tone: Tone;
  title: string;
  /** It has just replaced the button that had the focus. */
  focus?: boolean;
  children: ComponentChildren;
}

export function Verdict({ tone, title, focus = false, children }: Props) {
  return (
    <div class="verdict" role="status" tabIndex={-1} ref={useFocus<HTMLDivElement>(focus)}>
      <span class={`disc ${tone}`}>
        <Icon name={tone === 'good' ? 'check' : tone === 'warn' ? 'person' : 'cross'} />
      </span>
      <strong>{title}</strong>
      <p class="hint">{children}</p>
    </div>
  );
}
