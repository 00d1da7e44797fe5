import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { MODEL } from '../model/scenario.js';

/** The least that it takes to post to Chat Completions. */
export function chatClient(url: string) {
  const { Agent, request } = url.startsWith('https:') ? https : http;
  const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });
  const endpoint = new URL('/v1/chat/completions', url);
  return (fields: object, onData: (text: string) => void) =>
    new Promise((resolve, reject) => {
      const read = (response: IncomingMessage) =>
        response.setEncoding('utf8').on('data', onData).on('end', resolve);
      request(endpoint, { method: 'POST', agent }, read)
        .on('error', reject)
        .end(JSON.stringify({ model: MODEL, ...fields }));
    });
}
