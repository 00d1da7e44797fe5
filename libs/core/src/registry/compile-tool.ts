import { hostPatternProblem } from '../runner/calls/egress.js';
import { isRequirement } from '../contracts/policy-decision.js';
import { fieldsWherePathFails, isPath } from '../schema/paths.js';
import { compileInput, wireName, type Schema } from '../schema/index.js';
import {
  ApprovalMode,
  AuditDetail,
  CompatibilityMode,
  ManagedNetworkEgress,
  resolveSecurity,
  RiskLevel,
  SideEffectLevel,
} from '../contracts/tool-security.js';
import { lineageOf } from '../declare/lineage.js';
import type { Tool, ToolDeclaration } from '../declare/tool.js';
import { fingerprint } from '../shared/values/canonical.js';
import { checkFollowUps } from './check-follow-ups.js';
import { suggest, type Diagnostics } from './diagnostics.js';
import { checkToolOptions } from './known-options.js';
import type { Settings } from '../contracts/settings.js';
import { CENTURY_MS } from './settings.js';

const SECURITY_ENUMS = {
  risk: RiskLevel,
  approval: ApprovalMode,
  managedNetworkEgress: ManagedNetworkEgress,
  audit: AuditDetail,
  compatibilityMode: CompatibilityMode,
};

/** Checks and compiles a tool. One with problems is still returned, so that they do not cascade. */
export function compileTool(
  declaration: ToolDeclaration,
  settings: Settings,
  diagnostics: Diagnostics,
): Tool {
  const { where, options, declaredBy = 'source' } = declaration;
  diagnostics.unknownOptions(where, checkToolOptions[declaredBy](options));
  const named = typeof declaration.name === 'string' && /^\P{C}{1,256}$/u.test(declaration.name);
  if (!named)
    diagnostics.problem(where, 'Its name is not valid.', 'Give 1 to 256 printable characters.');
  if (typeof options.description !== 'string') {
    diagnostics.problem(where, 'It has no description.', 'Tell the model what the tool is for.');
  }
  diagnostics.oneOf(
    where,
    'sideEffectLevel',
    options.sideEffectLevel,
    Object.keys(SideEffectLevel),
  );
  diagnostics.oneOf(where, 'idempotent', options.idempotent, [true, false]);
  diagnostics.oneOf(where, 'repeats', options.repeats, ['ask', 'allow']);
  diagnostics.count(where, 'timeoutMs', options.timeoutMs);
  diagnostics.names(where, 'formerNames', options.formerNames);

  const writes = options.sideEffectLevel !== 'NONE' && options.sideEffectLevel !== 'READ_ONLY';
  for (const hook of ['effectKey', 'reconcile', 'repeats', 'transactional'] as const) {
    if (!writes && options[hook]) {
      diagnostics.problem(
        where,
        `${hook} applies only to writes.`,
        'Remove it, or make the tool a WRITE.',
      );
    }
  }
  checkSecurity(declaration, diagnostics);
  checkFollowUps(declaration, settings, diagnostics);
  checkLimits(declaration, diagnostics);

  const schema =
    diagnostics.collect(where, () => compileInput(declaration.inputType)) ??
    compileInput(undefined);
  for (const warning of [...schema.warnings, ...(declaration.warnings ?? [])]) {
    diagnostics.warn(where, warning);
  }

  const { trust } = options;
  if (typeof trust !== 'object') diagnostics.oneOf(where, 'trust', trust, ['trusted', 'untrusted']);
  else checkPaths(where, 'trust.trusted', trust?.trusted ?? null, undefined, diagnostics);
  diagnostics.oneOf(where, 'untraced', options.untraced, ['approve', 'confirm', 'deny']);
  if (options.untraced && !writes && declaration.security?.managedNetworkEgress !== 'ALLOW')
    diagnostics.problem(where, 'untraced applies only to writes.', 'Remove it.');
  checkPaths(where, 'authority', options.authority, schema, diagnostics);
  checkPaths(where, 'editable', options.editable, schema, diagnostics);

  const security = resolveSecurity(declaration.security);
  let definition: string | undefined;
  return {
    ...declaration,
    security,
    schema,
    writes,
    lineage: lineageOf(declaration.name, options.formerNames),
    wireName: named ? wireName(declaration.name) : '',
    timeoutMs: options.timeoutMs ?? settings.bounds.toolTimeoutMs,
    definition: () =>
      (definition ??= fingerprint([
        schema.jsonSchema,
        security,
        writes,
        options.idempotent ?? false,
      ])),
  };
}

/** Without a schema, as for a result, only the form of the paths is checked. */
function checkPaths(
  where: string,
  option: string,
  paths: unknown,
  schema: Schema | undefined,
  diagnostics: Diagnostics,
): void {
  if (paths === undefined) return;
  if (!Array.isArray(paths) || !paths.every(isPath)) {
    const remedy = "Give a list of paths, such as ['cents', 'to.iban', 'payments[].id'].";
    return diagnostics.problem(where, `${option} is not valid.`, remedy);
  }
  for (const path of paths) {
    const fields = schema && fieldsWherePathFails(path, schema.valueSchema);
    if (!fields) continue;
    const remedy = suggest(path.replace(/.*\./, ''), fields) ?? 'Write [] for the items of a list.';
    diagnostics.problem(where, `"${path}" in ${option} is not in its input.`, remedy);
  }
}

function checkSecurity(
  { where, security, options }: ToolDeclaration,
  diagnostics: Diagnostics,
): void {
  diagnostics.count(where, 'approvalTimeoutMs', options.approvalTimeoutMs, { max: CENTURY_MS });
  if (
    options.approvalTimeoutMs !== undefined &&
    security?.approval !== 'HUMAN_REQUIRED_WITH_TIMEOUT'
  ) {
    diagnostics.problem(
      where,
      'approvalTimeoutMs has no effect in this approval mode.',
      'Set approval to HUMAN_REQUIRED_WITH_TIMEOUT.',
    );
  }
  if (!security) return;
  if (typeof security.permission !== 'string' || !security.permission) {
    diagnostics.problem(where, 'Its permission is empty.', 'Name one, such as "payment.refund".');
  }
  for (const [field, members] of Object.entries(SECURITY_ENUMS)) {
    diagnostics.oneOf(
      where,
      field,
      security[field as keyof typeof SECURITY_ENUMS],
      Object.keys(members),
    );
  }
  const hosts = security.allowedHosts ?? [];
  if ((security.managedNetworkEgress === 'ALLOWLIST_ONLY') !== hosts.length > 0) {
    diagnostics.problem(
      where,
      'allowedHosts and ALLOWLIST_ONLY only work together.',
      'List the hosts and set managedNetworkEgress to ALLOWLIST_ONLY.',
    );
  }
  for (const host of hosts) {
    const problem = hostPatternProblem(host);
    if (problem)
      diagnostics.problem(
        where,
        problem,
        'Write api.example.com, *.example.com or localhost:8080.',
      );
  }
}

export function checkLimits(
  { where, options }: { where: string; options: Pick<ToolDeclaration['options'], 'limits'> },
  diagnostics: Diagnostics,
): void {
  const names = new Set<string>();
  for (const { name, per, max, windowMs, beyond, unit } of options.limits ?? []) {
    if (!name || names.has(name)) {
      diagnostics.problem(where, 'A limit has no name of its own.', 'Name each limit differently.');
    }
    names.add(name);
    if (unit !== undefined && (typeof unit !== 'string' || !unit.trim()))
      diagnostics.problem(
        where,
        `The unit of limit "${name}" is not a word.`,
        "Give one such as 'cents'.",
      );
    if (typeof max !== 'function' && (!Number.isFinite(max) || max < 0)) {
      diagnostics.problem(
        where,
        `The max of limit "${name}" is not valid.`,
        'Give a number from 0 up, or a function of the caller.',
      );
    }
    diagnostics.count(where, `The windowMs of limit "${name}"`, windowMs ?? null, {
      max: CENTURY_MS,
    });
    if (typeof per !== 'function') {
      diagnostics.oneOf(where, `The per of limit "${name}"`, per ?? null, ['principal', 'tenant']);
    }
    if (!isRequirement(beyond)) {
      diagnostics.oneOf(where, `The beyond of limit "${name}"`, beyond, ['deny', 'approve']);
    }
  }
}
