// Reads what a recording says, for comparison with the adapters. It shares no code with them.

const eventsOf = (stream: string) =>
  [...stream.matchAll(/^data: ?(\{.*)$/gm)].map((match) => JSON.parse(match[1]));

const joined = (parts, pick) => parts.map((part) => pick(part) ?? '').join('');
const parse = (args) => (typeof args === 'string' ? JSON.parse(args || '{}') : args);
const failure = (kind: string, retryable = false) => ({
  name: 'ProviderException',
  failure: kind,
  retryable,
});

function chat(parts) {
  const choices = parts.flatMap((part) => part.choices);
  const messages = choices.map((choice) => choice.message ?? choice.delta);
  const fragments = messages.flatMap((message) => message.tool_calls ?? []);
  const calls = [];
  fragments.forEach((fragment, position) =>
    (calls[fragment.index ?? position] ??= []).push(fragment.function),
  );
  const usage = parts.findLast((part) => part.usage).usage;
  return {
    text: joined(messages, (message) => message.content),
    calls: calls.map((pieces) => [
      pieces[0].name,
      parse(joined(pieces, (piece) => piece.arguments)),
    ]),
    truncated: choices.some((choice) => choice.finish_reason === 'length'),
    usage: {
      inputTokens: usage.prompt_tokens,
      outputTokens: usage.total_tokens - usage.prompt_tokens,
      cacheReadTokens: usage.prompt_tokens_details?.cached_tokens || usage.num_cached_tokens || 0,
      cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens ?? 0,
      ...(usage.completion_tokens_details?.reasoning_tokens && {
        reasoningTokens: usage.completion_tokens_details.reasoning_tokens,
      }),
    },
  };
}

function responses(parts) {
  const { output, usage, status } = parts.at(-1).response ?? parts[0];
  const messages = output.filter((item) => item.type === 'message');
  return {
    text: joined(
      messages.flatMap((item) => item.content),
      (part) => part.text,
    ),
    calls: output.filter((item) => item.call_id).map((item) => [item.name, parse(item.arguments)]),
    truncated: status !== 'completed',
    usage: {
      inputTokens: usage.input_tokens,
      outputTokens: usage.output_tokens,
      cacheReadTokens: usage.input_tokens_details.cached_tokens,
      reasoningTokens: usage.output_tokens_details.reasoning_tokens,
    },
  };
}

function anthropic(parts) {
  const deltas = (index, field) =>
    joined(parts, (part) => (part.index === index ? part.delta?.[field] : ''));
  const blocks =
    parts[0].content ??
    parts
      .filter((part) => part.content_block)
      .map(({ content_block, index }) => ({
        ...content_block,
        text: deltas(index, 'text'),
        input: parse(deltas(index, 'partial_json')),
      }));
  const usage = Object.assign({}, ...parts.map((part) => part.usage ?? part.message?.usage));
  const { cache_read_input_tokens: read = 0, cache_creation_input_tokens: written = 0 } = usage;
  return {
    text: joined(blocks, (block) => block.text),
    calls: blocks
      .filter((block) => block.type === 'tool_use')
      .map(({ name, input }) => [name, input]),
    truncated: parts.some((part) => (part.delta ?? part).stop_reason === 'max_tokens'),
    usage: {
      inputTokens: usage.input_tokens + read + written,
      outputTokens: usage.output_tokens,
      cacheReadTokens: read,
      cacheWriteTokens: written,
    },
  };
}

/** What an adapter should make of a recorded response. Calls are `[name, input]`. */
export function expectedOutcome(api, { stream, response }) {
  const parts = stream ? eventsOf(response) : [response];
  const error = parts.find((part) => part.error)?.error;
  if (error?.failed_generation?.startsWith('{')) {
    const call = JSON.parse(error.failed_generation);
    return { stop: 'calls', calls: [[call.name, call.arguments]] };
  }
  if (error?.code === 'tool_use_failed') return { stop: 'malformed', calls: [] };
  if (error) return failure('bad-request');
  const { text, calls, truncated, usage } = { chat, responses, anthropic }[api](parts);
  const stop = truncated ? 'truncated' : calls.length > 0 ? 'calls' : 'end';
  return { text, calls: truncated ? [] : calls, stop, usage, streamed: stream ? text : '' };
}

const OPAQUE = /^(signature|thinking|encrypted_content|reasoning_content|thought_signature|phase)$/;

function findOpaque(value, name = ''): string[] {
  if (typeof value === 'string') return value && OPAQUE.test(name) ? [value] : [];
  return Object.entries(value ?? {}).flatMap(([key, child]) => findOpaque(child, key));
}

/** The values in a response that the next request must hold unchanged. */
export function opaqueValues({ stream, response }): string[] {
  if (!stream) return findOpaque(response);
  const events = eventsOf(response);
  return findOpaque([
    events.filter((event) => event.type === 'response.output_item.done'),
    events.filter((event) => event.delta?.type === 'signature_delta'),
    { thinking: joined(events, (event) => event.delta?.thinking) },
  ]);
}

const resultText = (content) => (typeof content === 'string' && content) || JSON.stringify(content);

const answeredId = (item) =>
  item.tool_call_id ?? item.tool_use_id ?? (item.output === undefined ? undefined : item.call_id);

/**
 * The calls with these ids in a request, each with its result. A recording client may have
 * rewritten the ids, and then they are the request's last calls.
 */
export function replayedIn(api, request, ids: string[]) {
  const items = (request.messages ?? request.input).flatMap((item) => [
    item,
    ...(item.tool_calls ?? []),
    ...(api === 'anthropic' ? [item.content].flat() : []),
  ]);
  const answered = items.map(answeredId).filter(Boolean);
  const wanted = ids.every((id) => answered.includes(id)) ? ids : answered.slice(-ids.length);
  return wanted.map((id) => {
    const call = items.findLast(
      (item) => (item.call_id ?? item.id) === id && (item.function ?? item).name,
    );
    const answer = items.findLast((item) => answeredId(item) === id);
    const { name, arguments: args, input } = call.function ?? call;
    return {
      name,
      input: input ?? parse(args),
      result: resultText(answer.output ?? answer.content),
    };
  });
}
