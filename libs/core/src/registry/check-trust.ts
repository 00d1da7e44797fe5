import type { PolicyConfiguration } from '../contracts/policy-configuration.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { Tool } from '../declare/tool.js';
import { actsOutside } from '../policy/authority.js';
import type { Diagnostics } from './diagnostics.js';

/** The tools of an operation that can write, or send data anywhere, with nobody asked. */
export function unattendedTools(
  { kind, tools }: CompiledOperation,
  configuration: PolicyConfiguration | undefined,
): Tool[] {
  const isAttended = ({ security }: Tool) =>
    security !== undefined &&
    (security.approval !== 'AUTO' ||
      (configuration?.requireApprovalForRiskLevel.includes(security.risk) ?? false));
  if (kind === 'pass-through') return [];
  return [...tools.values()].filter((tool) => actsOutside(tool) && !isAttended(tool));
}

/** Beside an unattended write, what each tool's results are worth has to be said. */
export function checkTrust(
  operation: CompiledOperation,
  configuration: PolicyConfiguration | undefined,
  diagnostics: Diagnostics,
): void {
  const unattended = unattendedTools(operation, configuration);
  const silent = [...operation.tools.values()].filter(({ options }) => options.trust === undefined);
  if (unattended.length === 0 || silent.length === 0) return;

  const lines = silent.map((tool) => {
    const needsAuthority = unattended.includes(tool) && !tool.options.authority;
    const fields = Object.keys(tool.schema.valueSchema.properties ?? {}).map((name) => `'${name}'`);
    const authority =
      needsAuthority && fields.length > 0 ? ` authority: [${fields.join(', ')}],` : '';
    return `    ${tool.where}:  trust: 'untrusted',${authority}`;
  });
  diagnostics.problem(
    operation.name,
    `It can run ${unattended.map(({ name }) => name).join(', ')} with nobody asked, and not all of its tools say whether their results can be trusted.`,
    `Add these:\n${lines.join('\n')}\n` +
      "  Write trust: 'trusted' instead where a result holds no text from other people, or " +
      "trust: { trusted: ['id'] } for the fields that hold none. In authority, keep the arguments " +
      'that choose whom or what the tool acts on.',
  );
}
