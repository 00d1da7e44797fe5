import { identityOf, type Principal } from '#core';

type RequestId = string | number | undefined;

const keyOf = (principal: Principal, id: RequestId) => identityOf(principal) + JSON.stringify(id);

/**
 * A 2025 client that gives up on a request keeps its connection, and says so in another request.
 * Without sessions, only the principal and the request's id tie the two together.
 */
export class Cancellations {
  private readonly open = new Map<string, Set<AbortController>>();

  async watch<T>(
    principal: Principal,
    id: RequestId,
    work: (cancelled: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const key = keyOf(principal, id);
    const controller = new AbortController();
    const controllers = this.open.get(key) ?? new Set();
    this.open.set(key, controllers.add(controller));
    try {
      return await work(controller.signal);
    } finally {
      controllers.delete(controller);
      if (controllers.size === 0) this.open.delete(key);
    }
  }

  cancel(principal: Principal, id: RequestId): void {
    for (const controller of this.open.get(keyOf(principal, id)) ?? []) controller.abort();
  }
}
