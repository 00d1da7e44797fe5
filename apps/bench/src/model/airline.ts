import { readFileSync } from 'node:fs';
import { corpusPath } from '../../../../test/support/corpus.js';
import { callFinder, type Reply, type Scenario } from './scenario.js';
import type { Schema, ToolSpec, Turn } from './scenario.js';

interface Recorded {
  readonly role: 'user' | 'assistant' | 'tool';
  readonly content: string | null;
  readonly tool_calls?: { function: { name: string; arguments: string } }[];
}

const read = (name: string) => readFileSync(corpusPath('airline', name), 'utf8');

/** A few recorded calls have fields that their tool lacks, which Toolgate would refuse. */
function declaredPart(value: unknown, { items, properties }: Schema): unknown {
  if (items) return (value as unknown[]).map((item) => declaredPart(item, items));
  if (!properties) return value;
  const fields = Object.entries(value as object).filter(([name]) => name in properties);
  return Object.fromEntries(
    fields.map(([name, field]) => [name, declaredPart(field, properties[name]!)]),
  );
}

function turnsOf(messages: Recorded[], conversation: number, tools: readonly ToolSpec[]): Turn[] {
  const turns: { prompt: string; replies: Reply[] }[] = [];
  messages.forEach(({ role, content, tool_calls = [] }, position) => {
    const text = content ?? '';
    if (role === 'user') {
      turns.push({ prompt: position === 0 ? `[${conversation}] ${text}` : text, replies: [] });
    } else if (role === 'assistant') {
      // The recorded ids repeat within a conversation, which not every contender can take.
      const calls = tool_calls.map(({ function: { name, arguments: input } }, index) => ({
        name,
        arguments: JSON.stringify(
          declaredPart(JSON.parse(input), tools.find((tool) => tool.name === name)!.parameters),
        ),
        id: `call_${position}_${index}`,
        result: messages[position + 1 + index]!.content || 'ok',
      }));
      turns.at(-1)!.replies.push({ text, calls });
    }
  });
  // A recording ends on a user's goodbye, or on a result that the model never answered.
  const { replies } = turns.at(-1)!;
  if (replies.length === 0) turns.pop();
  else if (replies.at(-1)!.calls.length > 0) replies.push({ text: 'Goodbye.', calls: [] });
  return turns;
}

/** The airline conversations of τ-bench (Sierra, MIT). */
export function airline(): Scenario {
  const tools = JSON.parse(read('tools.json')) as ToolSpec[];
  const scenario = {
    system: read('system.txt'),
    tools,
    conversations: read('conversations.jsonl')
      .trim()
      .split('\n')
      .map((line, index) =>
        turnsOf((JSON.parse(line) as { messages: Recorded[] }).messages, index, tools),
      ),
  };
  // Conversations run side by side, so a tool's result can depend only on its input.
  const firstCall = callFinder(scenario);
  for (const { calls } of scenario.conversations.flat().flatMap(({ replies }) => replies)) {
    for (const call of calls)
      Object.assign(call, { result: firstCall(call.name, JSON.parse(call.arguments)).result });
  }
  return scenario;
}
