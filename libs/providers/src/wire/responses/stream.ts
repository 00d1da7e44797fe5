import { ProviderException, type ModelReply } from '#core';
import { reportedFailure } from '../failure.js';
import { countOf, fieldsOf, listOf, textOf, type Fields } from '../json.js';
import type { ReplyAccumulator } from '../wire-api.js';
import { parseResponsesReply } from './reply.js';

/** Builds a reply from Responses events. */
export class ResponsesAccumulator implements ReplyAccumulator {
  reasonsApart = false;
  private readonly doneItems = new Map<number, unknown>();
  private response?: Readonly<Fields>;

  push(chunk: unknown): string {
    const event = fieldsOf(chunk);
    switch (event.type) {
      case 'response.output_text.delta':
        return textOf(event.delta);
      case 'response.output_item.added':
        this.reasonsApart ||= fieldsOf(event.item).type === 'reasoning';
        break;
      case 'response.output_item.done':
        this.doneItems.set(countOf(event.output_index ?? this.doneItems.size), event.item);
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.response = {
          status: event.type.slice('response.'.length),
          ...fieldsOf(event.response),
        };
        break;
      case 'error':
        throw reportedFailure({ body: event });
    }
    return '';
  }

  finish(): ModelReply {
    if (!this.response) throw new ProviderException('incomplete-stream');
    // Only an item's own done event is sure to hold its encrypted content.
    const items = new Map([...listOf(this.response.output).entries(), ...this.doneItems]);
    const output = [...items].sort(([a], [b]) => a - b).map(([, item]) => item);
    return parseResponsesReply({ ...this.response, output });
  }
}
