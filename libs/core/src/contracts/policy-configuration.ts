import type { RiskLevel } from './tool-security.js';

/** Allowlists for the default engine. `'*'` in a list allows everything. */
export interface PolicyConfiguration {
  readonly allowedTools: readonly string[];
  readonly allowedPermissions: readonly string[];
  /** Model ids as they are sent to the provider, not aliases. */
  readonly allowedModels: readonly string[];
  /** Keys of the `providers` option. */
  readonly allowedProviders: readonly string[];
  readonly allowLegacyToolsWithoutSecurityMetadata: boolean;
  readonly requireApprovalForRiskLevel: readonly RiskLevel[];
  /** True unless set. Without it no run goes on after an approval, a shutdown or a crash. */
  readonly allowWorkflowResume: boolean;
}

/** A misconfigured environment variable gives `undefined`, which must not erase a safe default. */
function given(overrides: Partial<PolicyConfiguration>): Partial<PolicyConfiguration> {
  return Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined));
}

/** The two starting points for a `PolicyConfiguration`. */
export const PolicyConfiguration = {
  /** Allows nothing that is not listed, and asks approval for `HIGH` and `CRITICAL`. */
  secure: (overrides: Partial<PolicyConfiguration> = {}): PolicyConfiguration => ({
    allowedTools: [],
    allowedPermissions: [],
    allowedModels: [],
    allowedProviders: [],
    allowLegacyToolsWithoutSecurityMetadata: false,
    requireApprovalForRiskLevel: ['HIGH', 'CRITICAL'],
    allowWorkflowResume: true,
    ...given(overrides),
  }),

  /** For trying things out: allows everything, asks approval for `CRITICAL`, and logs a warning. */
  preview: (overrides: Partial<PolicyConfiguration> = {}): PolicyConfiguration => ({
    allowedTools: ['*'],
    allowedPermissions: ['*'],
    allowedModels: ['*'],
    allowedProviders: ['*'],
    allowLegacyToolsWithoutSecurityMetadata: true,
    requireApprovalForRiskLevel: ['CRITICAL'],
    allowWorkflowResume: true,
    ...given(overrides),
  }),
};

export const ALLOWLISTS = [
  'allowedProviders',
  'allowedModels',
  'allowedTools',
  'allowedPermissions',
] as const;

/** The names of the allowlists that hold a wildcard. */
export function wildcardsIn(configuration: PolicyConfiguration): string[] {
  return ALLOWLISTS.filter((list) => configuration[list].includes('*'));
}
