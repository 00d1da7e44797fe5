import type { Settings } from '../../contracts/settings.js';
import type { Lineage } from '../../declare/lineage.js';
import { canWrite, type CompiledOperation } from '../../declare/operation.js';
import type { Tool } from '../../declare/tool.js';
import { ANY_PERMISSION, type Kind, type Traits } from './name-book.js';

/** A tool or an operation, as far as a rename concerns it. */
export interface Named {
  readonly kind: Kind;
  readonly name: string;
  readonly where: string;
  readonly formerNames: readonly string[] | undefined;
  readonly lineage: Lineage;
  /** Absent if it has no guard that a rename could reset. */
  readonly traits: Traits | undefined;
  /** How far back its guards look. */
  readonly remembersMs: number;
}

export function namedTool(tool: Tool, { repeatWindowMs }: Settings): Named {
  const { name, where, lineage, security, options } = tool;
  const windows = (options.limits ?? []).map(({ windowMs }) => windowMs);
  const isGuarded = tool.writes || windows.length > 0;
  return {
    kind: 'tool',
    name,
    where,
    formerNames: options.formerNames,
    lineage,
    traits: isGuarded ? [security?.permission ?? ANY_PERMISSION] : undefined,
    remembersMs: options.effectKey ? Infinity : Math.max(repeatWindowMs, ...windows),
  };
}

export function namedOperation(operation: CompiledOperation): Named {
  const { name, lineage, options, tools } = operation;
  const writes = [...tools.values()].filter((tool) => tool.writes);
  return {
    kind: 'operation',
    name,
    where: name,
    formerNames: options.formerNames,
    lineage,
    traits: canWrite(operation) ? writes.map((tool) => tool.lineage.storedAs) : undefined,
    remembersMs: Infinity,
  };
}
