import { eventsOf } from '../../nest/sse.js';

// Each client gives `{ result }` or `{ suspension }` for a message or a resume.

function jsonClient(url, customer, conversationId?) {
  async function post(path, body = {}) {
    const response = await fetch(url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'x-customer': customer },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(`${path} answered ${JSON.stringify(answer)}`);
    return response.status === 202 ? { suspension: answer } : answer;
  }
  return {
    say: (text) => post('/reply', { text, conversationId }),
    resume: (runId) => post(`/runs/${runId}`),
    confirm: (approvalId) => post(`/confirmations/${approvalId}`),
    approve: (approvalId) => post(`/approvals/${approvalId}`),
  };
}

function streamClient(url, customer) {
  const events = [];
  async function get(path) {
    events.push(
      ...(await eventsOf(await fetch(url + path, { headers: { 'x-customer': customer } }))),
    );
    const { type, data } = events.at(-1);
    if (type === 'failed') throw new Error(`The stream failed: ${JSON.stringify(data)}`);
    return type === 'result' ? data : { suspension: data };
  }
  return {
    ...jsonClient(url, customer),
    say: (text) => get(`/reply?${new URLSearchParams({ text })}`),
    resume: (runId) => get(`/runs/${runId}`),
    events,
  };
}

export const CLIENTS = {
  'turn by turn': (url, customer) => jsonClient(url, customer),
  streamed: streamClient,
  // Every customer uses the same id, so a history that crossed between them would show.
  'as conversations': (url, customer) => jsonClient(url, customer, 'chat'),
};
