import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { startPostgres } from '../../../../test/support/postgres.js';
import { AI_SDK_WRAPPED, BARE, RUN_TOOLS, toolgate, type Entrant } from '../contenders/index.js';
import { carry, type Load, type Loaded } from '../harness/load.js';
import { usedByPostgres } from '../harness/postgres-meter.js';
import { fieldOf } from '../harness/race.js';
import { stopAll } from '../harness/remote.js';
import { figure, table, target } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';
import { L, M, S } from '../model/synthetic.js';

/** The other peers cost more than these in every scenario of `loop`. */
const RIVALS = [RUN_TOOLS, AI_SDK_WRAPPED];

export const LOADS = {
  S: { workload: S, warmUp: 10_000, batch: 2400, rounds: 2, limit: 0.4 },
  M: { workload: M, warmUp: 1200, batch: 800, rounds: 2, limit: 0.4 },
  L: { workload: L, warmUp: 16, batch: 400, rounds: 1, limit: 0.25 },
  airline: { workload: 'airline', warmUp: 608, batch: 608, rounds: 1, limit: 0.5 },
  refunds: { workload: 'refunds', warmUp: 2000, batch: 800, rounds: 2, limit: 0.7 },
} satisfies Record<string, Load & { limit: number }>;

/** Each load gets new processes, which no other scenario has trained. */
async function measure(entrants: readonly Entrant[], load: Load, env?: NodeJS.ProcessEnv) {
  const results = await carry(fieldOf(entrants, env), load);
  await stopAll();
  return results;
}

const fastest = (results: readonly Loaded[]) => results.reduce((a, b) => (a.cpu < b.cpu ? a : b));

/** The headline: 400 operations in flight, and a model that takes 200 to 600 ms. */
export async function load(): Promise<void> {
  const entrants = [toolgate(), BARE, ...RIVALS];
  for (const [name, scenario] of Object.entries(LOADS)) {
    const results = await measure(entrants, scenario);
    table(
      [name, 'CPU µs per operation', 'median ms'],
      results.map(({ cpu, medianMs }, index) => [entrants[index]!.label, cpu, medianMs]),
    );
    const [ours, peer] = [results[0]!, fastest(results.slice(2))];
    target(`${name}, CPU over the fastest peer's`, ours.cpu / peer.cpu, { most: scenario.limit });
    target(`${name}, median ms beyond that peer's`, ours.medianMs - peer.medianMs, { most: 25 });
    console.log();
  }
}

function selfSigned() {
  const [key, cert] = [scratchFile('key.pem'), scratchFile('cert.pem')];
  const request = 'req -x509 -nodes -newkey rsa:2048 -subj /CN=model -addext';
  const files = ['subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', cert];
  execFileSync('openssl', [...request.split(' '), ...files], { stdio: 'ignore' });
  const tls = { key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') };
  return { tls, env: { NODE_EXTRA_CA_CERTS: cert } };
}

/** The same load over TLS, streamed, and with the peers on Toolgate's transport. */
export async function loadVariants(): Promise<void> {
  const { tls, env } = selfSigned();
  const lean = RIVALS.map((peer) => ({ ...peer, leanTransport: true }));
  const rows: (string | number)[][] = [];
  for (const name of ['S', 'M'] as const) {
    const scenario = { ...LOADS[name], rounds: 1 };
    const variants = {
      TLS: () => measure([toolgate(), ...RIVALS], { ...scenario, tls }, env),
      streamed: () => measure([toolgate(), ...RIVALS], { ...scenario, streamed: true }),
      'peers on bare undici': () => measure([toolgate(), ...lean], scenario),
    };
    for (const [variant, run] of Object.entries(variants)) {
      const [ours, ...theirs] = await run();
      const { cpu } = fastest(theirs);
      rows.push([`${name}, ${variant}`, ours!.cpu, cpu, ours!.cpu / cpu]);
    }
  }
  table(['CPU µs per operation', 'Toolgate', 'fastest peer', 'ratio'], rows);
}

/** The same load on a PostgreSQL with its default settings, and what that costs the server. */
export async function loadPostgres(): Promise<void> {
  const server = await startPostgres();
  try {
    const rows: (string | number)[][] = [];
    for (const name of ['S', 'M', 'refunds'] as const) {
      let before = { cpu: 0, logBytes: 0 };
      const afterWarmUp = async () => void (before = await usedByPostgres(server.url));
      const entrants = [
        toolgate('Toolgate', { postgres: await server.createDatabase() }),
        RUN_TOOLS,
      ];
      const [ours, peer] = await measure(entrants, { ...LOADS[name], rounds: 1, afterWarmUp });
      const after = await usedByPostgres(server.url);
      const each = (key: keyof typeof after) => (after[key] - before[key]) / ours!.operations;
      const later = figure(ours!.medianMs - peer!.medianMs);
      const [cpu, log] = [each('cpu'), each('logBytes')];
      rows.push([name, ours!.cpu, ours!.cpu / peer!.cpu, later, cpu, log, 1e6 / cpu]);
    }
    const ours = ['CPU µs', "over `runTools`'", 'median ms later'];
    table(['Per run', ...ours, 'server CPU µs', 'log bytes', 'runs a second per core'], rows);
  } finally {
    await server.stop();
  }
}
