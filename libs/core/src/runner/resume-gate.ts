import { samePrincipal, toPrincipal, type Principal } from '../contracts/principal.js';
import { recordDoubt } from '../journal/write-outcomes.js';
import type { DenyDecision } from '../contracts/policy-decision.js';
import { deny } from '../contracts/reason-codes.js';
import { TIMED_OUT, within } from '../shared/time.js';
import { violation, type ActiveRun } from './active-run.js';

const POINT = 'BEFORE_WORKFLOW_RESUME';

/** Decides whether a stored run may go on, for the requester as they are now. */
export async function passResumeGate(run: ActiveRun): Promise<void> {
  const { doubt } = run.state;
  if (doubt) recordDoubt(run.journal, run.engine.keyring, doubt);

  const reloaded = run.principal && (await reload(run, run.principal));
  if (reloaded && 'denial' in reloaded) {
    run.record(POINT, reloaded.denial);
    throw violation(POINT, reloaded.denial);
  }
  run.principal = reloaded?.principal;
  await run.pass(POINT);
}

async function reload(
  { engine: { options, settings } }: ActiveRun,
  requester: Principal,
): Promise<{ principal: Principal } | { denial: DenyDecision & { cause?: unknown } }> {
  if (!options.reloadPrincipal) return { principal: requester };
  try {
    const found = await within(settings.policyTimeoutMs, options.reloadPrincipal(requester));
    if (found == null) return { denial: deny('principal-gone') };
    if (found === TIMED_OUT) return { denial: deny('principal-reload-failed') };
    const principal = toPrincipal(found);
    return samePrincipal(principal, requester)
      ? { principal }
      : { denial: deny('principal-mismatch') };
  } catch (cause) {
    return { denial: { ...deny('principal-reload-failed'), cause } };
  }
}
