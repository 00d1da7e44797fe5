import { Injectable } from '@nestjs/common';
import type { ServerResponse } from 'node:http';

/** How long, at shutdown, a client has to read what has been sent to it. */
const PATIENCE_MS = 1000;

/** The responses that may stream Toolgate's events. A server does not close until they have been read. */
@Injectable()
export class OpenResponses {
  private readonly open = new Set<ServerResponse>();

  add(response: ServerResponse | undefined): void {
    if (!response || response.destroyed || response.writableEnded || this.open.has(response))
      return;
    this.open.add(response);
    response.once('close', () => this.open.delete(response));
  }

  /** From now on, closes the connection of any that stays unread. The others are left to end. */
  dropStalled(): void {
    const unread = () => [...this.open].filter((response) => response.writableLength > 0);
    let before = new Set(unread());
    const timer = setInterval(() => {
      for (const response of unread()) if (before.has(response)) response.destroy();
      before = new Set(unread());
      if (this.open.size === 0) clearInterval(timer);
    }, PATIENCE_MS).unref();
  }
}
