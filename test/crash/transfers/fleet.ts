import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { json } from 'node:stream/consumers';
import { until } from '../support/cluster.js';
import { Replica } from '../support/replica.js';
import { MANAGER, TENANT } from './script.js';

const APP = 'test/crash/transfers/app.ts';
/** How many requests the load balancer still sends to a replica that has been signalled. */
const LATE_REQUESTS = 4;

/** The replicas, behind a load balancer that is slow to notice a shutdown. */
export class Fleet {
  /** Every replica that has been started, as `{ replica, version, url, signal, late }`. */
  readonly members = [];
  /** Already loading, so that a replacement is quick. */
  #spare;
  #replacements: Promise<void>[] = [];

  /** `size` is the number of replicas that will be started in all. */
  constructor(
    private readonly options,
    private readonly size,
  ) {}

  get #serving() {
    return this.members.filter(
      ({ url, replica, late }) => url && replica.isAlive && late < LATE_REQUESTS,
    );
  }

  async start(version) {
    const member = { replica: this.#spare ?? new Replica(APP), version, late: 0 };
    this.#spare = this.members.push(member) < this.size ? new Replica(APP) : undefined;
    const options = { ...this.options, version, tenantId: TENANT, manager: MANAGER };
    member.url = await member.replica.call('open', options);
  }

  /** Signals a replica and starts its successor. Gives nothing if it is already on its way out. */
  replace(pid, signal) {
    const member = this.#serving.find(({ replica }) => replica.child.pid === pid);
    if (!member || member.signal) return undefined;
    member.signal = signal;
    member.replica.child.kill(signal);
    // It is rolled forward or back, unless it is the last of its version.
    const hasTwin = this.members.some((each) => each.version === member.version && !each.signal);
    const other = member.version === 'older' ? 'newer' : 'older';
    this.#replacements.push(this.start(hasTwin ? other : member.version));
    return member.replica.exited;
  }

  /** Waits until every replacement is complete, and then moves the store's clock on. */
  async skip(ms) {
    await Promise.all(this.#replacements);
    await until(() => this.members.every(({ signal, replica }) => !signal || !replica.isAlive));
    await Promise.all(this.#serving.map(({ replica }) => replica.call('skip', ms)));
  }

  /** Gives `{ status, body }`, or `{}` if the connection broke. `to` is a number or a version. */
  async send(user, path, { body, to = 0, signal } = {}) {
    const member = await until(() => {
      const serving = this.#serving;
      if (typeof to === 'number') return serving[to % serving.length];
      return serving.findLast(({ version }) => version === to);
    });
    if (member.signal) member.late++;
    const headers = { 'x-user': user, 'content-type': 'application/json' };
    const method = body ? 'POST' : 'GET';
    const request = httpRequest(member.url + path, { method, headers, signal, agent: false });
    try {
      request.on('error', () => {}).end(body && JSON.stringify(body));
      const [response] = await once(request, 'response');
      return { status: response.statusCode, body: await json(response) };
    } catch {
      return {};
    }
  }

  /** For when no faults are being made: a request that has to succeed. */
  async demand(user, path, options?) {
    const { status, body } = await this.send(user, path, options);
    if (status !== 200 && status !== 201) throw new Error(`${path}: ${JSON.stringify(body)}`);
    return body;
  }

  async list(user, path, query = {}) {
    const items = [];
    for (let cursor; ;) {
      const search = new URLSearchParams({ ...query, ...(cursor && { cursor }) }).toString();
      const page = await this.demand(user, `${path}?${search}`);
      items.push(...page.items);
      if (!(cursor = page.nextCursor)) return items;
    }
  }

  async end() {
    const replicas = [this.#spare, ...this.members.map(({ replica }) => replica)];
    await Promise.all(replicas.map((replica) => replica?.kill()));
  }
}
