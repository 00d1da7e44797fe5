import { CliError, type Values } from './command.js';

export const TENANT_OPTIONS = {
  tenant: { value: 'id', help: "Only this tenant's runs" },
  'no-tenant': { help: 'Only runs that have no tenant' },
} as const;

/** Without a `tenantId`, every tenant is meant. */
export function readTenant(values: Values<typeof TENANT_OPTIONS>): { tenantId?: string | null } {
  const { tenant, 'no-tenant': none } = values;
  if (tenant && none) throw new CliError('Give --tenant or --no-tenant, not both.');
  return tenant || none ? { tenantId: tenant ?? null } : {};
}
