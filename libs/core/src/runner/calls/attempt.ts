import type { EvidenceFact } from '../../contracts/evidence-record.js';
import type { ActiveRun } from '../active-run.js';
import { observe } from '../telemetry/spans.js';
import { asTool, CallContext } from './call-context.js';
import type { Ending } from './classify.js';
import type { ClearedCall } from './verdict.js';
import { invoke } from './invoke.js';

/** One try at a call. */
export interface Attempt {
  readonly ending: Ending;
  readonly durationMs: number;
  readonly facts: readonly EvidenceFact[];
  /** The tool is still running. This is how it really ends. */
  readonly late?: Promise<Ending>;
}

/** Runs a tool until it ends or its deadline passes. A read also stops when the run does. */
export function attempt(
  run: ActiveRun,
  cleared: ClearedCall,
  number: number,
  deadline: number,
): Promise<Attempt> {
  const { tool, call } = cleared;
  const context = new CallContext(run, tool, call, number);
  const startedAt = Date.now();

  const work = () =>
    new Promise<Attempt>((resolve) => {
      let ended = false;
      let forgetHalt: (() => void) | undefined;
      const end = (ending: Ending, late?: Promise<Ending>) => {
        if (ended) return;
        ended = true;
        clearTimeout(timer);
        forgetHalt?.();
        resolve({
          ending,
          late,
          durationMs: Date.now() - startedAt,
          facts: CallContext.takeFacts(context),
        });
      };
      const giveUp = (name: 'TimeoutError' | 'AbortError', message: string) => {
        end({ kind: 'transient', message, cause: new DOMException(message, name) }, running);
        CallContext.abort(context, name);
      };

      const timer = setTimeout(
        giveUp,
        deadline - startedAt,
        'TimeoutError',
        `The tool did not answer within ${tool.timeoutMs} ms.`,
      );
      const running = asTool(run, tool, () => invoke(cleared, context)).then((ending) => {
        if (ending.cause !== undefined) run.reportError(tool, ending.cause);
        end(ending);
        return ending;
      });
      if (!tool.writes) {
        forgetHalt = run.halt.onHalt(
          (reason) => reason !== 'shutdown' && giveUp('AbortError', 'The run was stopped.'),
        );
      }
    });

  return observe({ kind: 'execute_tool', subject: tool.name, runId: run.state.id, describe }, work);
}

function describe({ ending, late }: Attempt) {
  return { outcome: late ? 'timeout' : ending.kind, failed: ending.kind !== 'success' };
}
