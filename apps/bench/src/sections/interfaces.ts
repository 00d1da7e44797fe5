import { BARE, toolgate } from '../contenders/index.js';
import { fieldOf, race } from '../harness/race.js';
import { table } from '../harness/report.js';
import { LARGE, SMALL } from '../model/synthetic.js';

/** The same loop through each host, wire API and kind of tool. */
export async function interfaces(): Promise<void> {
  const entrants = [
    BARE,
    toolgate('Nest, Chat Completions'),
    toolgate('standalone', { host: 'standalone' }),
    { label: 'function bridge, in the bare loop', module: 'bridge' },
    toolgate('Responses API', { api: 'responses' }),
    toolgate('Anthropic API', { api: 'anthropic' }),
    toolgate("with Node's `fetch`", { api: 'own fetch' }),
    toolgate('`AiSdkProvider`', { api: 'ai-sdk' }),
    toolgate('a guard, a pipe and an interceptor', { tools: 'enhanced read' }),
    toolgate('writes', { tools: 'write' }),
    toolgate('writes with a limit', { tools: 'limited write' }),
  ];
  const field = fieldOf(entrants);
  const small = await race(field, { workload: SMALL, warmUp: 400, batch: 30 });
  const large = await race(field, { workload: LARGE, warmUp: 5, batch: 2 });
  table(
    ['CPU µs per operation', 'small', 'large'],
    entrants.map(({ label }, index) => [label, small[index]!.cpu, large[index]!.cpu]),
  );
}
