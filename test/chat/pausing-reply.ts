import { encodeReply, frame } from '../support/wire-server-replies.js';

/** A streamed answer that stops after its first piece of text until `rest` resolves. */
export function pausing(whole: string, rest: Promise<unknown>) {
  const { events } = encodeReply('chat', { text: whole.split(/(?= )/) }, 0);
  const pause = events.findIndex((event) => event.choices?.[0]?.delta?.content) + 1;
  return {
    async respond(response) {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(events.slice(0, pause).map(frame).join(''));
      await rest;
      response.end(events.slice(pause).map(frame).join(''));
    },
  };
}
