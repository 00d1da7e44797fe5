import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { nextReply } from './model.js';

/** As many requests as Toolgate makes of a model by default before it gives up. */
const OUTAGE_REQUESTS = 3;

/**
 * All that is outside the replicas: the bank that they pay through, with its ledger, and the model.
 * It sees how far each run has got, so it is also where faults are timed.
 */
export class World {
  /** The bank takes every payment that reaches it, and looks at no key. */
  readonly ledger = [];
  /** What clients have sent, by id, as `{ transfer, connection }`. */
  readonly requests = new Map();
  /** Each `{ signal, at }` strikes the next replica that is heard from at that moment. */
  readonly armed = [];
  fleet;
  /** By transfer, the request that met its outage, and how often the model has refused it. */
  #outages = new Map();
  #disconnected = new Set();
  #isCalm = false;

  #server = createServer(async (request, response) => {
    // A replica may be killed while it sends.
    const body = await json(request).catch(() => undefined);
    const reply = body && (await (request.url === '/model' ? this.#ask(body) : this.#pay(body)));
    response.end(JSON.stringify(reply));
  });

  constructor(private readonly count) {}

  async listen() {
    // No payment may fail just because its connection was idle.
    this.#server.keepAliveTimeout = 0;
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  /** Makes no more faults, though the model still stutters. */
  calmDown() {
    this.armed.length = 0;
    this.#isCalm = true;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #pay({ pid, ...payment }) {
    if (await this.#strike(pid, 'before a payment')) return undefined;
    const receipt = `receipt ${this.ledger.push(payment)}`;
    await this.#disconnect(this.requests.get(payment.request), `during the ${payment.leg}`);
    await this.#strike(pid, 'after a payment');
    return receipt;
  }

  async #ask({ pid, messages, offered }) {
    const request = this.requests.get(messages[0].text);
    const hasPaid = messages.some(({ results }) => results?.some(({ isError }) => !isError));
    const moment = hasPaid ? 'after a write' : 'before a write';
    await this.#disconnect(request, moment);
    const { stutters, ...reply } = nextReply(request.transfer, messages, offered);
    if (hasPaid && reply.calls && !stutters) {
      await this.#strike(pid, 'between the writes');
      await this.#strike(pid, 'while the model hangs');
    }
    if (this.#isDown(request, moment)) return { isDown: true };
    if (stutters) this.count('stutter');
    return reply;
  }

  #isDown(request, moment) {
    const { transfer } = request;
    if (this.#isCalm || transfer.outageAt !== moment) return false;
    const outage = this.#outages.get(transfer) ?? { request, refused: 0 };
    this.#outages.set(transfer, outage);
    if (outage.request !== request) return false;
    if (++outage.refused === OUTAGE_REQUESTS) this.count(`outage ${moment}`);
    return outage.refused <= OUTAGE_REQUESTS;
  }

  async #disconnect({ transfer, connection }, moment) {
    if (transfer.disconnectsAt !== moment || connection.signal.aborted) return;
    if (this.#disconnected.has(transfer)) return;
    this.#disconnected.add(transfer);
    connection.abort();
    this.count(`disconnect ${moment}`);
    // Gives the replica a chance to notice before the run goes on.
    await sleep(20);
  }

  /** Says whether a replica was signalled. A run that is killed, or hangs, gets no reply in time. */
  async #strike(pid, moment) {
    const position = this.armed.findIndex(({ at }) => at === moment);
    const signal = this.armed[position]?.signal;
    const exited = signal && this.fleet.replace(pid, signal);
    if (!exited) return false;
    this.armed.splice(position, 1);
    this.count(`${signal} ${moment}`);
    if (signal === 'SIGKILL' || moment === 'while the model hangs') await exited;
    return true;
  }
}
