// Compile-only: the official SDKs' types fit the bridge's, with no cast.
import type Anthropic from '@anthropic-ai/sdk';
import type OpenAI from 'openai';
import { McpServerModule } from 'toolgate/mcp';
import { defineTool, type FunctionBridge } from 'toolgate/standalone';
import type { ModuleMetadata } from '@nestjs/common';
import { z } from 'zod';

declare const bridge: FunctionBridge;
declare const openai: OpenAI;
declare const claude: Anthropic;
declare function use(value: unknown): void;

const weather = defineTool({
  name: 'weather',
  description: '',
  inputType: z.object({ city: z.string() }),
  execute: () => 1,
});
const pay = defineTool({
  name: 'pay',
  description: '',
  inputType: z.object({ cents: z.number() }),
  execute: () => 1,
});
const { chat, responses, anthropic } = await bridge.select({
  functions: [weather, pay, 'lookup'],
  mcpServices: ['files'],
});

const messages: OpenAI.ChatCompletionMessageParam[] = [];
const chatRequest = { model: '', messages, tools: chat.tools };
await chat.parse(await openai.chat.completions.create({ ...chatRequest, stream: true }));
await chat.parse(openai.chat.completions.stream(chatRequest));
const reply = await chat.parse(await openai.chat.completions.create(chatRequest));
messages.push(...reply.messages, ...(await reply.execute()));
messages.push(...(await bridge.resume('', { api: 'chat' })));

const input: OpenAI.Responses.ResponseInput = [];
const responsesRequest = { model: '', input, tools: responses.tools };
await responses.parse(await openai.responses.create({ ...responsesRequest, stream: true }));
await responses.parse(openai.responses.stream(responsesRequest));
const response = await responses.parse(await openai.responses.create(responsesRequest));
input.push(...response.messages, ...(await response.execute()));

const turns: Anthropic.MessageParam[] = [];
const claudeRequest = { model: '', max_tokens: 1, messages: turns, tools: anthropic.tools };
await anthropic.parse(await claude.messages.create({ ...claudeRequest, stream: true }));
await anthropic.parse(claude.messages.stream(claudeRequest));
const message = await anthropic.parse(await claude.messages.create(claudeRequest));
turns.push(...message.messages, ...(await message.execute()));

// @ts-expect-error One API's reply is not another's.
await chat.parse(await claude.messages.create(claudeRequest));
// @ts-expect-error The request has to be awaited.
await chat.parse(openai.chat.completions.create(chatRequest));

for (const call of reply.calls) {
  if (call.name === 'weather') call.input.city.toUpperCase();
  if (call.name === 'pay') call.input.cents.toFixed();
  // @ts-expect-error That field is another function's.
  if (call.name === 'pay') use(call.input.city);
  // @ts-expect-error A function that was selected by name has no input type.
  if (call.name === 'lookup') use(call.input.orderId);
  // @ts-expect-error It was not selected.
  use(call.name === 'refund');
}

export const nest: ModuleMetadata = { imports: [McpServerModule.forRoot({ tools: ['pay'] })] };
