import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/**
 * What happens to a commit. Either way its client loses the connection.
 *
 * - `drop-reply`: the server commits, and its reply is lost.
 * - `hold`: the commit is still on its way, and reaches the server at `release`.
 */
export type CommitFault = 'drop-reply' | 'hold';

export interface CommitProxy {
  /** The connection string that leads through the proxy. */
  readonly url: string;
  /** Asked at each commit of a run. `sql` is what its transaction has sent. */
  fault: (sql: string) => CommitFault | undefined;
  /** How many commits have met a fault. */
  readonly faults: number;
  /** Delivers the commits that are held, and waits for the server to answer them. */
  release(): Promise<void>;
  close(): Promise<void>;
}

const READY_AND_IDLE = Buffer.from('Z\0\0\0\x05I');
const READY = READY_AND_IDLE.subarray(0, -1);
const JOURNALS = /insert into "toolgate_journal"/;
const COMMIT = /(^|; )commit$/i;

/**
 * A TCP proxy in front of a PostgreSQL on loopback, without TLS. A run is committed by `COMMIT`,
 * or by one statement outside a transaction; it knows both. It minds only the transactions whose
 * SQL matches `marker`.
 */
export async function startCommitProxy(
  databaseUrl: string,
  marker = JOURNALS,
): Promise<CommitProxy> {
  const target = new URL(databaseUrl);
  const sockets = new Set<Socket>();
  const held: (() => Promise<unknown>)[] = [];

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    const serverClosed = new Promise((resolve) => server.on('close', resolve));
    const read = messageReader();
    let [sql, tail, inTransaction] = ['', Buffer.alloc(0), false];
    let fault: CommitFault | undefined;
    const withheld: Buffer[] = [];

    for (const socket of [client, server]) {
      sockets.add(socket);
      socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    }
    client.on('close', () => fault || server.end());
    server.on('close', () => client.end());

    client.on('data', (chunk) => {
      for (const { bytes, runs, ends } of read(chunk)) {
        if (runs !== undefined) {
          sql = inTransaction ? `${sql}\n${runs}` : runs;
          const commits = (!inTransaction || COMMIT.test(runs)) && marker.test(sql);
          if (commits && (fault = proxy.fault(sql))) proxy.faults++;
        }
        if (fault !== 'hold') server.write(bytes);
        else if (withheld.push(bytes) && ends) {
          client.destroy();
          held.push(() => (server.write(Buffer.concat(withheld)), serverClosed));
        }
      }
    });
    server.on('data', (chunk) => {
      tail = Buffer.concat([tail, chunk]).subarray(-READY_AND_IDLE.length);
      const ready = tail.subarray(0, -1).equals(READY);
      if (ready) inTransaction = !tail.equals(READY_AND_IDLE);
      if (!fault) client.write(chunk);
      else if (ready) for (const socket of [client, server]) socket.destroy();
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');

  const url = new URL(databaseUrl);
  url.port = String((listener.address() as AddressInfo).port);
  const proxy = {
    url: url.href,
    fault: (() => undefined) as CommitProxy['fault'],
    faults: 0,
    async release() {
      await Promise.all(held.splice(0).map((deliver) => deliver()));
    },
    async close() {
      for (const socket of sockets) socket.destroy();
      await once(listener.close(), 'close');
    },
  };
  return proxy;
}

/** Splits what a client sends into messages, with the SQL that each runs and whether it ends a request. */
function messageReader() {
  const prepared = new Map<string, string>();
  let pending = Buffer.alloc(0);
  // The first message has no type.
  let typeLength = 0;
  return function* (chunk: Buffer) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= typeLength + 4) {
      const length = typeLength + pending.readInt32BE(typeLength);
      if (pending.length < length) return;
      const bytes = pending.subarray(0, length);
      const type = bytes.toString('latin1', 0, typeLength);
      [pending, typeLength] = [pending.subarray(length), 1];
      const [first, second] = bytes.toString('latin1', 5).split('\0', 2);
      // Parse, Query, Bind and Sync.
      if (type === 'P') prepared.set(first, second);
      const runs = type === 'Q' ? first : type === 'B' ? prepared.get(second) : undefined;
      yield { bytes, runs, ends: type === 'Q' || type === 'S' };
    }
  };
}
