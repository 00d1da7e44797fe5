import type { EnforcementPoint, PastCall, PolicyContext } from '../contracts/policy-context.js';
import type { Principal } from '../contracts/principal.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { Tool } from '../declare/tool.js';
import type { GateDecision, PolicyGuard } from '../policy/policy-guard.js';
import type { MaybePromise } from '../shared/types.js';
import type { Call } from '../state/call-state.js';
import { pastCalls } from '../state/past-calls.js';
import type { RunState } from '../state/run-state.js';

/** A run as policy sees it, whether it is live or replayed. */
export interface GatedRun {
  readonly state: RunState;
  readonly operation: CompiledOperation;
  readonly principal: Principal | undefined;
  /** The exchanges before this run in its conversation. */
  readonly earlier: readonly { readonly calls: readonly PastCall[] }[];
  readonly routeIndex?: number;
}

/** What a gate knows beyond the run itself. */
export type GateFacts = Pick<
  PolicyContext,
  'input' | 'result' | 'isError' | 'approved' | 'confirmed' | 'providerName' | 'modelName'
>;

const NO_CALLS: readonly PastCall[] = Object.freeze([]);

/** The model that replied last or, before any has, the one that will be asked. */
export function modelOf({
  state,
  operation,
  routeIndex = 0,
}: GatedRun): { readonly providerName: string; readonly model: string } | undefined {
  return state.requests.at(-1) ?? operation.routes[routeIndex];
}

/** Puts a gate's question to policy. `call` is the one that the gate is about, if any. */
export function askGuard(
  guard: PolicyGuard,
  run: GatedRun,
  point: EnforcementPoint,
  tool?: Tool,
  facts?: GateFacts,
  call?: Call,
): MaybePromise<GateDecision> {
  const { state } = run;
  const model = modelOf(run);
  const context: PolicyContext = {
    enforcementPoint: point,
    workflowRunId: state.id,
    operationName: run.operation.name,
    principal: run.principal,
    attributes: state.start.attributes,
    conversationId: state.start.conversationId,
    history: NO_CALLS,
    sawUntrusted: state.sawUntrustedBefore(call?.step),
    providerName: model?.providerName,
    modelName: model?.model,
    toolName: tool?.name,
    toolSecurity: tool?.security,
    ...facts,
  };
  if (guard.readsHistory) {
    // Few rules read it, and making it for every gate would cost the square of a run's length.
    let history: PastCall[] | undefined;
    const get = () =>
      (history ??= [
        ...structuredClone(run.earlier.flatMap(({ calls }) => calls)),
        ...pastCalls(state, call?.index),
      ]);
    Object.defineProperty(context, 'history', { get, enumerable: true });
  }
  return guard.decide(context);
}
