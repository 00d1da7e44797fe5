import type { Ruling } from '../policy/policy-guard.js';
import { isAboutPrincipal } from '../contracts/reason-codes.js';
import { isThenable } from '../shared/time.js';
import { countDenial } from './telemetry/metrics.js';
import type { Tool } from '../declare/tool.js';
import type { MaybePromise } from '../shared/types.js';
import { violation, type ActiveRun } from './active-run.js';

const POINT = 'BEFORE_TOOL_EXPOSURE';

function rule(run: ActiveRun, tool: Tool): MaybePromise<Ruling> {
  const ruling = run.ask(POINT, tool);
  if (!tool.verify) return ruling;
  return Promise.resolve(ruling).then(async (own) =>
    own.type === 'DENY' ? own : ((await tool.verify!()) ?? own),
  );
}

/** Decides, once per run, which tools the model sees. All of it is one evidence record. */
export async function expose(run: ActiveRun): Promise<void> {
  const tools = [...run.operation.tools.values()];
  const asked = tools.map((tool) => rule(run, tool));
  const rulings = asked.some(isThenable)
    ? await Promise.all(asked.map((each) => Promise.resolve(each)))
    : (asked as Ruling[]);

  const exposed: string[] = [];
  const hidden: { toolName: string; reasonCode: string }[] = [];
  let fatal: { ruling: Extract<Ruling, { type: 'DENY' }>; toolName: string } | undefined;
  for (const [index, ruling] of rulings.entries()) {
    const toolName = tools[index]!.name;
    if (ruling.type !== 'DENY') exposed.push(toolName);
    else {
      hidden.push({ toolName, reasonCode: ruling.reasonCode });
      const hides =
        isAboutPrincipal(ruling.reasonCode) || run.operation.options.onDenied === 'continue';
      if (hides) countDenial(POINT, ruling.reasonCode, toolName);
      else fatal ??= { ruling, toolName };
    }
  }

  if (fatal) {
    run.record(POINT, fatal.ruling, { toolName: fatal.toolName, exposed: [], hidden });
    throw violation(POINT, fatal.ruling, fatal.toolName);
  }
  if (tools.length > 0) run.record(POINT, { type: 'ALLOW' }, { exposed, hidden });
  run.journal.append({ type: 'exposed', tools: exposed });
}
