import type { EnforcementPoint } from '../../contracts/policy-context.js';
import type { RunRecord } from '../../contracts/store-records.js';
import { isExposed } from '../../declare/toolset.js';
import type { GateFacts } from '../../runner/ask-guard.js';
import { parseAnswer } from '../../runner/results.js';
import { onlyHides } from '../../runner/run-gates.js';
import { CallOutcomes } from './call-outcomes.js';
import type { ReplayContext, Timeline } from './context.js';
import type { Moment } from './moments.js';
import { rewind, type RewoundRun } from './rewound-run.js';
import { unreadableTimeline } from './unreadable-timeline.js';

const EXPOSURE = 'BEFORE_TOOL_EXPOSURE';
const INVOCATION = 'BEFORE_PROVIDER_INVOCATION';

/** An application that has moved to another model would have asked that one. */
function modelInPlaceOf({ operation: { routes } }: RewoundRun, asked: GateFacts): GateFacts {
  const { providerName, modelName } = asked;
  const route =
    routes.find((each) => each.providerName === providerName && each.model === modelName) ??
    routes[0];
  return {
    providerName: route?.providerName ?? providerName,
    modelName: route?.model ?? modelName,
  };
}

/** Takes one stored run past the candidate's gates, a moment at a time. */
export class RunTimeline implements Timeline {
  readonly id: string;
  next: Timeline['next'];
  private cursor = 0;
  private isCounted = false;
  private readonly calls: CallOutcomes;

  constructor(
    private readonly context: ReplayContext,
    private readonly record: RunRecord,
    private run: RewoundRun | undefined,
  ) {
    this.id = record.id;
    this.calls = new CallOutcomes(context, record);
    this.next = run?.moments[0];
  }

  park(): void {
    this.run = undefined;
    this.next &&= { at: this.next.at, goesLast: this.next.goesLast };
  }

  async step(): Promise<void> {
    const { context } = this;
    const run = (this.run ??= await this.reload());
    const moment = run?.moments[this.cursor++];
    this.next = run?.moments[this.cursor];
    if (!run || !moment) return;

    run.advanceTo(moment.position);
    if (moment.is === 'use') return this.calls.use(run, moment);
    if (moment.is === 'release') return this.calls.release(moment.call);
    if (moment.at < context.from) return;
    if (!this.isCounted) context.findings.totals.runs++;
    this.isCounted = true;
    if (context.guard.readsHistory && !this.calls.stoppedBy) await run.loadHistory(moment);
    if (moment.is === 'round') return this.calls.decide(run, moment);
    if (!this.calls.stoppedBy) return this.passGate(run, moment);
  }

  /** A run that has been pruned or erased since it was parked has its other calls counted at once. */
  private async reload(): Promise<RewoundRun | undefined> {
    const { context } = this;
    const stored = await context.journals.read(this.id);
    const run = rewind(context, stored);
    if (typeof run !== 'string') return run;
    const records = context.journals.recordsOf(stored).filter(({ call }) => !this.calls.has(call));
    const rest = unreadableTimeline(context, this.record, records, run);
    while (rest.next) await rest.step();
    return undefined;
  }

  private async passGate(run: RewoundRun, moment: Moment): Promise<void> {
    const { context } = this;
    const { operation } = run;
    const ask = async (point: EnforcementPoint, facts?: GateFacts) => {
      const decision = await run.ask(point, undefined, facts);
      if (!decision) this.calls.missesHistory = true;
      else if (decision.type === 'DENY') this.calls.stop(point, decision.reasonCode);
    };
    switch (moment.is) {
      case 'exposure':
        return this.expose(run, moment.exposed);
      case 'result':
        return this.calls.reinject(run, moment);
      case 'resume':
        return ask('BEFORE_WORKFLOW_RESUME');
      case 'request': {
        const { providerName, model: modelName } = moment.spent;
        return ask(INVOCATION, modelInPlaceOf(run, { providerName, modelName }));
      }
      case 'stop':
        return this.reconsider(run, moment);
      case 'answer': {
        if (!context.guard.readsAnswers || operation.kind !== 'loop') return;
        const parsed = await parseAnswer(context, operation, moment.text);
        if (parsed.ok) await ask('BEFORE_RESPONSE_RETURN', { result: parsed.value });
      }
    }
  }

  /** Finds out whether the candidate lets a run past the gate that really stopped it. */
  private async reconsider(run: RewoundRun, { point, reasonCode }: Moment & { is: 'stop' }) {
    const { guard, findings } = this.context;
    // An answer that was denied is not kept, so it cannot be put to a candidate that would read it.
    if (point === 'BEFORE_RESPONSE_RETURN' && guard.readsAnswers) return;
    const asked =
      point === INVOCATION &&
      run.records.findLast(({ enforcementPoint }) => enforcementPoint === point);
    const decision = await run.ask(point, undefined, asked ? modelInPlaceOf(run, asked) : {});
    if (decision && decision.type !== 'DENY')
      findings.addRun('freed', { enforcementPoint: point, reasonCode, workflowRunId: this.id });
  }

  /** `exposed` is absent if the run ended at this gate, or before it. */
  private async expose(run: RewoundRun, exposed: readonly string[] | undefined): Promise<void> {
    const { operation } = run;
    const recorded = () =>
      run.records.find(({ enforcementPoint }) => enforcementPoint === EXPOSURE);
    if (!exposed && !recorded()) return;

    const shown: string[] = [];
    let fatal: [reasonCode: string, toolName: string] | undefined;
    for (const tool of operation.tools.values()) {
      const { name } = tool;
      const wasShown: boolean = isExposed(tool, exposed);
      const why = wasShown
        ? undefined
        : recorded()?.hidden?.find(({ toolName }) => isExposed(tool, [toolName]))?.reasonCode;
      // Only the tool's server could say whether its definition is as it was.
      const decision =
        why === 'tool-definition-changed' ? undefined : await run.ask(EXPOSURE, tool);
      if (!decision && why !== 'tool-definition-changed') this.calls.missesHistory = true;
      const isShown = decision ? decision.type !== 'DENY' : wasShown;
      if (isShown) shown.push(name);
      if (decision?.type === 'DENY') {
        this.calls.hiddenBy.set(name, decision.reasonCode);
        if (!onlyHides(operation, decision.reasonCode)) fatal ??= [decision.reasonCode, name];
      }
      if (isShown !== (exposed ? wasShown : why === undefined))
        this.context.findings.addExposure(name, isShown);
    }
    this.calls.exposed = shown;
    if (fatal && exposed) this.calls.stop(EXPOSURE, ...fatal);
  }
}
