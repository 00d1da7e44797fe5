import type { Tool } from '../declare/tool.js';
import { isDeclaredField, valuesAt } from '../schema/paths.js';

/** One value that the model chose, and where it stands in the arguments. */
export interface ChosenValue {
  readonly path: string;
  readonly value: string;
}

/** Whether a call can do harm once it has started: it writes, or can send data anywhere. */
export function actsOutside({ writes, security }: Tool): boolean {
  return writes || security?.managedNetworkEgress === 'ALLOW';
}

/** The values at these paths of a call's arguments, or without paths all of them. */
export function chosenValues(
  tool: Tool,
  args: unknown,
  paths: readonly string[] | undefined,
): ChosenValue[] {
  const chosen: ChosenValue[] = [];

  function collect(at: string, path: string, value: unknown): void {
    if (value == null) return;
    if (typeof value !== 'object')
      return void chosen.push({ path: at, value: `${value as string}` });
    if (Array.isArray(value))
      return value.forEach((item, index) => collect(`${at}[${index}]`, `${path}[]`, item));
    for (const [key, field] of Object.entries(value)) {
      const [fieldAt, fieldPath] = at ? [`${at}.${key}`, `${path}.${key}`] : [key, key];
      // In an open object the model chooses the names too, as in { "acct-7": 500 }.
      if (field != null && !isDeclaredField(fieldPath, tool.schema.valueSchema))
        chosen.push({ path: at, value: key });
      collect(fieldAt, fieldPath, field);
    }
  }

  if (!paths) collect('', '', args);
  for (const path of paths ?? [])
    for (const { at, value } of valuesAt(args, path, true)) collect(at, path, value);
  return chosen;
}
