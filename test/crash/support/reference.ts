/** The batches of `pay` calls that the model makes, by position in the run. */
export const BATCHES = [[0, 1], [2]];

/** The points in a write at which a crash can come, with what is known and what is true after it. */
export const CRASHES = {
  'before intent': { write: 'none', made: false },
  'after intent': { write: 'unknown', made: false },
  'after effect': { write: 'unknown', made: true },
  'after outcome': { write: 'done', made: true },
};

interface Call {
  index: number;
  approval: 'pending' | 'approved' | 'rejected' | 'expired' | 'cancelled';
  /** What Toolgate should know of the write. */
  write: 'none' | 'unknown' | 'done' | 'void';
  /** Whether it really happened. */
  made: boolean;
  overdue?: boolean;
  pastGrace?: boolean;
}

/** What the promises say of one run, with no store and no recovery. Methods give the caller's reply. */
export class Reference {
  status = 'suspended';
  calls: Call[] = [];
  #batches = 0;

  constructor() {
    this.#nextBatch();
  }

  get doubt() {
    return this.calls.find(({ write }) => write === 'unknown');
  }

  decide(index, decision) {
    const call = this.calls[index];
    if (!call) return 'not-found';
    this.#expire();
    if (call.approval === 'pending') call.approval = decision;
    this.#unpark();
    if (call.approval === decision) return 'ok';
    return call.approval === 'expired' ? 'expired' : 'already-decided';
  }

  /** Longer than any approval waits, and than any write may still be on its way. */
  waitLong() {
    for (const call of this.calls) {
      call.overdue = true;
      call.pastGrace = call.write !== 'none';
    }
    return 'ok';
  }

  resume(crash?) {
    this.#expire();
    if (this.status === 'cancelled') return 'cancelled';
    if (this.doubt) this.status = 'unknown';
    if (this.status === 'ready' || this.status === 'running') {
      for (const call of this.calls) {
        if (call.approval !== 'approved' || call.write !== 'none') continue;
        if (this.#followsFailure(call)) continue;
        Object.assign(call, CRASHES[crash ?? 'after outcome']);
        if (crash) {
          this.status = 'running';
          return 'crashed';
        }
      }
      this.#nextBatch();
    }
    return {
      completed: 'ok',
      suspended: 'ApprovalSuspendedException',
      unknown: 'ToolOutcomeUnknownException',
    }[this.status];
  }

  cancel() {
    if (this.status === 'completed') return 'not-parked';
    for (const call of this.#pending) call.approval = 'cancelled';
    this.status = 'cancelled';
    return 'ok';
  }

  /** The operator tells the truth. */
  settle() {
    const { doubt } = this;
    if (!doubt || this.status === 'running') return 'not-in-doubt';
    if (!doubt.made && !doubt.pastGrace) return 'too-early';
    doubt.write = doubt.made ? 'done' : 'void';
    this.#unpark();
    return 'ok';
  }

  get #pending() {
    return this.calls.filter(({ approval }) => approval === 'pending');
  }

  /** An earlier write of its batch was declined or did not happen, so it is skipped. */
  #followsFailure({ index }) {
    const batch = BATCHES.find((indexes) => indexes.includes(index));
    return batch.some((earlier) => earlier < index && this.calls[earlier].write !== 'done');
  }

  #nextBatch() {
    const batch = BATCHES[this.#batches++] ?? [];
    for (const index of batch)
      this.calls.push({ index, approval: 'pending', write: 'none', made: false });
    this.status = batch.length > 0 ? 'suspended' : 'completed';
  }

  #expire() {
    for (const call of this.#pending) if (call.overdue) call.approval = 'expired';
    this.#unpark();
  }

  #unpark() {
    const parked = this.status === 'suspended' || this.status === 'unknown';
    if (parked && !this.doubt && this.#pending.length === 0) this.status = 'ready';
  }
}
