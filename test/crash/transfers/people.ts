import { CUSTOMERS, MANAGER } from './script.js';

/** The customers, with their clients, and the manager who approves calls and settles writes. */
export class People {
  /** Every answer about a request, with the length that the ledger had when it arrived. */
  readonly answers = [];
  /** The length that the ledger had when a run was first approved, by the run's id. */
  readonly approvedAt = new Map();

  constructor(
    private readonly fleet,
    private readonly world,
    private readonly count,
  ) {}

  /** A customer who wants one transfer, and a client that is too eager to get it. */
  async transfer(transfer) {
    let sent = 0;
    const submit = async () => {
      const request = `${transfer.id}.${sent}`;
      const connection = new AbortController();
      this.world.requests.set(request, { transfer, connection });
      const options = {
        body: { request },
        to: transfer.replica + sent++,
        signal: connection.signal,
      };
      const answer = await this.#ask(transfer.customer, request, '/transfers', options);
      connection.abort();
      if (answer.status === 202 && !transfer.isLeftWaiting) await this.#answer(transfer, answer);
      return answer.status < 300;
    };

    if (transfer.submitsTwice) this.count('double submit');
    let isAnswered = (await Promise.all([submit(), transfer.submitsTwice && submit()])).at(0);
    for (let retries = 0; !isAnswered && retries < transfer.retries; retries++) {
      this.count('retry');
      isAnswered = await submit();
    }
  }

  /** What waits for a person: calls in anyone's inbox, and runs with a write to settle. */
  async lists() {
    const inboxes = [MANAGER, ...CUSTOMERS].map((user) => this.fleet.list(user, '/inbox'));
    const calls = (await Promise.all(inboxes)).flat();
    return { calls, unsettled: await this.fleet.list(MANAGER, '/runs', { unsettled: 'true' }) };
  }

  /** Decides each call, and settles each write as the ledger has it. */
  async workThrough({ calls, unsettled }) {
    const { fleet, world } = this;
    for (const call of calls) {
      await fleet.demand(...this.#decision(call));
      // The newer version's recovery is left to finish what the older one cannot.
      if (call.kind === 'approval') await this.#resumeOnOlder(call.requesterId, call.workflowRunId);
    }
    for (const { workflowRunId } of unsettled) {
      const path = `/runs/${workflowRunId}`;
      const { idempotencyKey } = (await fleet.demand(MANAGER, path)).unknownOutcome;
      const happened = world.ledger.some((payment) => payment.idempotencyKey === idempotencyKey);
      await fleet.demand(MANAGER, `${path}/settle`, { body: { idempotencyKey, happened } });
      this.count(happened ? 'settled as made' : 'settled as not made');
    }
  }

  async #ask(customer, request, path, options) {
    const answer = await this.fleet.send(customer, path, options);
    if (answer.status) this.answers.push({ request, ...answer, at: this.world.ledger.length });
    return answer;
  }

  /** Has a suspension decided, and then asks the older version for the result. */
  async #answer({ customer }, { body: { workflowRunId, approvals } }) {
    for (const call of approvals)
      await this.fleet.send(...this.#decision({ ...call, workflowRunId, requesterId: customer }));
    await this.#resumeOnOlder(customer, workflowRunId);
  }

  async #resumeOnOlder(customer, workflowRunId) {
    const { request } = this.answers.find(({ body }) => body.workflowRunId === workflowRunId) ?? {};
    const path = `/runs/${workflowRunId}/resume`;
    // A customer whose answer was lost does not know the run.
    if (!request) return;
    const { body } = await this.#ask(customer, request, path, { body: {}, to: 'older' });
    if (body?.reason === 'unknown-operation') this.count('left to the newer version');
  }

  /** The manager approves everything. No customer wants to pay twice, so none confirms a repeat. */
  #decision({ kind, approvalId, workflowRunId, requesterId }) {
    this.count(kind === 'approval' ? 'approval' : 'repeat withdrawn');
    if (kind !== 'approval') return [requesterId, `/inbox/${approvalId}/withdraw`, { body: {} }];
    if (!this.approvedAt.has(workflowRunId))
      this.approvedAt.set(workflowRunId, this.world.ledger.length);
    return [MANAGER, `/inbox/${approvalId}/approve`, { body: {} }];
  }
}
