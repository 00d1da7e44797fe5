import { AiService, ask, Operation, type OperationStream } from 'toolgate';
import type { ChatMessage } from 'toolgate/chat';

@AiService({ system: 'You work at the support desk of a web shop for coffee gear.' })
export class SupportAssistant {
  @Operation({
    prompt:
      'Help the customer with their orders and account, using the tools. Look an order up before ' +
      'you refund it. Report refusals honestly, in words for a customer, and name no tool. ' +
      'Answer briefly, in plain text, with amounts in dollars.',
    tools: ['list_orders', 'refund', 'cancel_order', 'delete_account'],
    // The model is told of a denial and explains it, where the default would end the run.
    onDenied: 'continue',
  })
  chat(message: ChatMessage): OperationStream {
    return ask.stream(message.text, message);
  }
}
