import { connect } from 'node:net';
import type { PostgresClient } from './pool.js';

const CANCEL_REQUEST_CODE = 80877102;
/** How long a connection is kept for the server to take the request. */
const PATIENCE_MS = 2_000;
/** PgBouncer 1.18 can crash if the sender of a request hangs up first, so that comes much later. */
const HANG_UP_MS = 60_000;

/**
 * Asks the server to stop the statement that a client waits for; closing the socket does not. It
 * never rejects. `pg` has no public way to do this, and `pg_cancel_backend` would need a free
 * connection and the backend's real id.
 */
export function cancel({ host, port, processID, secretKey }: PostgresClient): Promise<void> {
  if (!host || !port || processID == null || secretKey == null) return Promise.resolve();
  const request = Buffer.alloc(16);
  for (const [index, value] of [16, CANCEL_REQUEST_CODE, processID, secretKey].entries()) {
    request.writeInt32BE(value | 0, index * 4);
  }
  const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
  socket.setTimeout(HANG_UP_MS, () => socket.destroy());
  socket.on('error', () => {});
  socket.unref().resume().write(request);
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS);
    // The server answers by closing the connection.
    socket.on('close', () => {
      clearTimeout(timer);
      resolve();
    });
  });
}
