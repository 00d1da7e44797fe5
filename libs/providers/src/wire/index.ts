// The wire APIs as pure functions. Nothing here imports an SDK, not even for types.
export {
  fitTools,
  withOwnNames,
  type FittedTool,
  type FittedTools,
} from '../dialects/fit-tools.js';
export { dialectOf, type Dialect } from '../dialects/vendors.js';
export { parseAnthropicReply } from './anthropic/reply.js';
export { anthropicAssistant, anthropicResults, anthropicTools } from './anthropic/request.js';
export { AnthropicAccumulator } from './anthropic/stream.js';
export { anthropicApi, chatApi, responsesApi } from './apis.js';
export { parseChatReply } from './chat/reply.js';
export { chatAssistant, chatResults, chatTools } from './chat/request.js';
export { ChatAccumulator } from './chat/stream.js';
export { parseResponsesReply } from './responses/reply.js';
export { responsesAssistant, responsesResults, responsesTools } from './responses/request.js';
export { ResponsesAccumulator } from './responses/stream.js';
export { ReplyText } from './thinking/reply-text.js';
export type { ReplyAccumulator, WireApi, WireTarget } from './wire-api.js';
