import { Injectable, type StreamableFile } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';

/**
 * Answers through the adapter. A returned value would pass through the application's global
 * interceptors, which may wrap it, filter it, or cache one viewer's answer for the next.
 */
@Injectable()
export class Replies {
  constructor(private readonly host: HttpAdapterHost) {}

  setHeaders(response: unknown, headers: Record<string, string>): void {
    for (const [name, value] of Object.entries(headers))
      this.host.httpAdapter.setHeader(response, name, value);
  }

  send(response: unknown, body: object | string | StreamableFile, status = 200): void {
    this.host.httpAdapter.reply(response, body, status);
  }
}
