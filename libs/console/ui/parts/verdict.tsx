import type { ComponentChildren } from 'preact';
import type { Tone } from './badges.js';
import { Icon, type IconName } from './icon.js';
import { useFocus } from './page.js';

const ICONS: Record<Tone, IconName> = {
  good: 'check',
  accent: 'clock',
  warn: 'person',
  bad: 'cross',
  plain: 'cross',
};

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
        <Icon name={ICONS[tone]} />
      </span>
      <strong>{title}</strong>
      <p class="hint">{children}</p>
    </div>
  );
}
