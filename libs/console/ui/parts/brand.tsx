import { Icon } from './icon.js';

export function Brand() {
  return (
    <p class="brand">
      <Icon name="gate" /> Toolgate
    </p>
  );
}
