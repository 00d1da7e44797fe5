/** What a tool does to the world. */
export const SideEffectLevel = {
  NONE: 'NONE',
  READ_ONLY: 'READ_ONLY',
  WRITE: 'WRITE',
  /** The default. Treated as `WRITE`. */
  UNKNOWN: 'UNKNOWN',
} as const;
export type SideEffectLevel = keyof typeof SideEffectLevel;

/** How much harm a wrong call could do. The default is `HIGH`. */
export const RiskLevel = {
  LOW: 'LOW',
  MEDIUM: 'MEDIUM',
  HIGH: 'HIGH',
  CRITICAL: 'CRITICAL',
} as const;
export type RiskLevel = keyof typeof RiskLevel;

/** Whether every call of a tool waits for a person. */
export const ApprovalMode = {
  /** Only when policy asks for it. */
  AUTO: 'AUTO',
  /** The requester confirms each call. Policy may ask for an approval as well. */
  CONFIRM: 'CONFIRM',
  /** The default. Waits until decided. */
  HUMAN_REQUIRED: 'HUMAN_REQUIRED',
  /** Expires after `approvalTimeoutMs`. */
  HUMAN_REQUIRED_WITH_TIMEOUT: 'HUMAN_REQUIRED_WITH_TIMEOUT',
} as const;
export type ApprovalMode = keyof typeof ApprovalMode;

/** What `context.fetch` may reach. The default is `DENY`. */
export const ManagedNetworkEgress = {
  ALLOW: 'ALLOW',
  DENY: 'DENY',
  /** Only the tool's `allowedHosts`. */
  ALLOWLIST_ONLY: 'ALLOWLIST_ONLY',
} as const;
export type ManagedNetworkEgress = keyof typeof ManagedNetworkEgress;

/** How much context joins a tool's evidence. */
export const AuditDetail = {
  /** Who, tenant, tool, point, decision, reason code, policy version and time. */
  MINIMAL: 'MINIMAL',
  /** Also the permission and the risk that the decision rested on. */
  DECISION_ONLY: 'DECISION_ONLY',
  /** The default. Also keyed digests of arguments and results. */
  FULL: 'FULL',
} as const;
export type AuditDetail = keyof typeof AuditDetail;

/** Whether a tool's security metadata counts. */
export const CompatibilityMode = {
  STRICT: 'STRICT',
  /** The tool is treated like one with no metadata. */
  LEGACY_PERMISSIVE: 'LEGACY_PERMISSIVE',
} as const;
export type CompatibilityMode = keyof typeof CompatibilityMode;

/** What policy knows about a tool, as it is declared. */
export interface ToolSecurityMetadata {
  /** Needed by the caller, and in the policy's `allowedPermissions`. */
  readonly permission: string;
  readonly risk?: RiskLevel;
  readonly approval?: ApprovalMode;
  readonly managedNetworkEgress?: ManagedNetworkEgress;
  /** For `ALLOWLIST_ONLY`: `api.example.com`, `*.example.com` or `localhost:8080`. */
  readonly allowedHosts?: readonly string[];
  readonly audit?: AuditDetail;
  readonly compatibilityMode?: CompatibilityMode;
}

/** Security metadata with its defaults filled in. */
export type ToolSecurity = Required<ToolSecurityMetadata>;

/** Whether every call in this mode needs someone other than its requester. */
export function needsApprover(mode: ApprovalMode): boolean {
  return mode !== 'AUTO' && mode !== 'CONFIRM';
}

export function resolveSecurity(
  declared: ToolSecurityMetadata | undefined,
): ToolSecurity | undefined {
  if (!declared || declared.compatibilityMode === 'LEGACY_PERMISSIVE') return undefined;
  return Object.freeze({
    permission: declared.permission,
    risk: declared.risk ?? 'HIGH',
    approval: declared.approval ?? 'HUMAN_REQUIRED',
    managedNetworkEgress: declared.managedNetworkEgress ?? 'DENY',
    allowedHosts: declared.allowedHosts ?? [],
    audit: declared.audit ?? 'FULL',
    compatibilityMode: 'STRICT',
  });
}
