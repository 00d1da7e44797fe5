import { ProviderException, UsageException, type ModelReply } from '#core';
import { ReplyText } from '#wire';
import type { Codec } from './codecs.js';
import type { BridgeApi } from './wire-types.js';

type OnText = (text: string) => void;

/** Reads a reply or a stream to its end. Only a whole reply is returned. */
export async function readReply<Api extends BridgeApi>(
  codec: Codec<Api>,
  source: object,
  onText?: OnText,
): Promise<ModelReply> {
  if (typeof source !== 'object' || source === null || 'then' in source) {
    throw new UsageException("parse() takes the SDK's reply or stream. Await the request first.");
  }
  const streams = Symbol.asyncIterator in source;
  if (!streams) codec.check?.(source);
  const text = new ReplyText(onText);
  const reply = text.finish(
    streams
      ? await readStream(codec, source as AsyncIterable<unknown>, text)
      : codec.api.parse(source),
  );
  if (reply.stop === 'truncated' || reply.stop === 'refused')
    throw new ProviderException(reply.stop);
  if (reply.stop === 'malformed') {
    const hint = 'The model failed to form a call or an answer. Ask it again.';
    throw new ProviderException('invalid-response', { hint, retryable: true });
  }
  return reply;
}

async function readStream<Api extends BridgeApi>(
  codec: Codec<Api>,
  stream: AsyncIterable<unknown>,
  text: ReplyText,
): Promise<ModelReply> {
  const accumulator = codec.api.accumulate();
  // A request that fails before its first chunk, and the user's own callback, keep their errors.
  let midStream = false;
  try {
    for await (const chunk of stream) {
      midStream = false;
      codec.check?.(chunk);
      text.push(accumulator.push(chunk), accumulator.reasonsApart);
      midStream = true;
    }
  } catch (cause) {
    throw midStream ? new ProviderException('incomplete-stream', { cause }) : cause;
  }
  return accumulator.finish();
}
