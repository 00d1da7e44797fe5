import { wildcardsIn, type PolicyConfiguration } from '../contracts/policy-configuration.js';
import type { Diagnostics } from './diagnostics.js';
import type { Registry } from './registry.js';

/** Reports everything that `profile: 'sovereign'` refuses to start with. */
export function checkSovereign(
  { options, tools }: Registry,
  configuration: PolicyConfiguration | undefined,
  diagnostics: Diagnostics,
): void {
  const refuse = (where: string, what: string, remedy: string) =>
    diagnostics.problem(where, `The sovereign profile refuses ${what}.`, remedy);

  for (const list of configuration ? wildcardsIn(configuration) : []) {
    refuse(`policy.${list}`, 'a wildcard', 'List what is allowed.');
  }
  for (const tool of tools.values()) {
    if (!tool.security)
      refuse(tool.where, 'a tool without security metadata', 'Give it a permission.');
  }
  if (options.secret === undefined) refuse('secret', 'a generated key', 'Pass a secret.');
  if (!options.store?.persistent) {
    refuse('store', 'a default or in-memory store', 'Pass a SQLite file or a PostgreSQL store.');
  }
  for (const [name, { residency }] of Object.entries(options.providers ?? {})) {
    const inRegion =
      residency?.region !== undefined && options.allowedRegions?.includes(residency.region);
    if (residency?.local !== true && !inRegion) {
      refuse(
        `providers.${name}`,
        'a provider that is neither local nor in an allowed region',
        'Give it residency: { local: true }, or a region that is in allowedRegions.',
      );
    }
  }
}
