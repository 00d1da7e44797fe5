import { ProviderException, type ModelReply } from '#core';
import { replayInput } from '../calls.js';
import { reportedFailure } from '../failure.js';
import { fieldsOf, listOf, textOf, type Fields } from '../json.js';
import type { ReplyAccumulator } from '../wire-api.js';
import { parseAnthropicReply } from './reply.js';

/** Builds a reply from Messages events. Unlike the SDK's helper, it never completes cut JSON. */
export class AnthropicAccumulator implements ReplyAccumulator {
  reasonsApart = false;
  private readonly blocks = new Map<unknown, { block: Fields; json: string }>();
  private readonly usage: Fields = {};
  private reason: unknown;
  private stopped = false;

  push(chunk: unknown): string {
    const event = fieldsOf(chunk);
    switch (event.type) {
      case 'content_block_delta':
        return this.addDelta(event.index, fieldsOf(event.delta));
      case 'content_block_start': {
        const block = { ...fieldsOf(event.content_block) };
        this.blocks.set(event.index, { block, json: '' });
        this.reasonsApart ||= block.type === 'thinking';
        return block.type === 'text' ? textOf(block.text) : '';
      }
      case 'message_start':
        this.addUsage(fieldsOf(event.message).usage);
        break;
      case 'message_delta':
        this.reason = fieldsOf(event.delta).stop_reason ?? this.reason;
        this.addUsage(event.usage);
        break;
      case 'message_stop':
        this.stopped = true;
        break;
      case 'error':
        throw reportedFailure({ body: event });
    }
    return '';
  }

  finish(): ModelReply {
    if (!this.stopped) throw new ProviderException('incomplete-stream');
    const content = [...this.blocks.values()].map(({ block, json }) =>
      json ? { ...block, input: block.type === 'tool_use' ? json : replayInput(json) } : block,
    );
    return parseAnthropicReply({ content, stop_reason: this.reason, usage: this.usage });
  }

  /** The counts are cumulative, and null where they have not changed. */
  private addUsage(usage: unknown): void {
    for (const [name, value] of Object.entries(fieldsOf(usage))) {
      if (value != null) this.usage[name] = value;
    }
  }

  private addDelta(index: unknown, delta: Readonly<Fields>): string {
    const open = this.blocks.get(index);
    if (!open) throw new ProviderException('invalid-response', { hint: 'An event was missing.' });
    const { block } = open;
    switch (delta.type) {
      case 'text_delta':
        block.text = textOf(block.text) + textOf(delta.text);
        return textOf(delta.text);
      case 'input_json_delta':
        open.json += textOf(delta.partial_json);
        break;
      case 'thinking_delta':
        block.thinking = textOf(block.thinking) + textOf(delta.thinking);
        break;
      case 'signature_delta':
        block.signature = textOf(block.signature) + textOf(delta.signature);
        break;
      case 'citations_delta':
        block.citations = [...listOf(block.citations), delta.citation];
    }
    return '';
  }
}
