import { randomUUID } from 'node:crypto';
import {
  parseEvidence,
  type AnswerCache,
  type EvidenceRecord,
  type ModelProvider,
  type SharedOptions,
  type Store,
} from '#core';
import { sqliteStore } from '#store/sqlite';

/** Replaces whatever in an application's options reaches outside the process, or waits. */
export function testOptions<Options extends SharedOptions>(
  options: Options,
  model: ModelProvider,
  onEvidence: (records: EvidenceRecord[]) => void,
): Options {
  const providers = Object.entries(options.providers ?? {});
  return {
    ...options,
    providers: Object.fromEntries(providers.map(([name, real]) => [name, standIn(real, model)])),
    store: observedStore(onEvidence),
    secret: randomUUID(),
    evidence: undefined,
    recovery: false,
    shutdownGraceMs: 0,
    retry: { ...options.retry, initialDelayMs: 0 },
    cache: options.cache && memoryCache(),
  };
}

/** Start-up still checks the real provider's residency and its limits on tools, but not its key. */
function standIn(real: ModelProvider | undefined, model: ModelProvider): ModelProvider {
  return {
    generate: (request) => model.generate(request),
    residency: real?.residency,
    checkTools: real?.checkTools?.bind(real),
  };
}

function observedStore(onEvidence: (records: EvidenceRecord[]) => void): Store {
  const store = sqliteStore({ path: ':memory:' });
  const stored = new Map<string, { evidence: string; count: number }>();
  return {
    ...store,
    // It stands in for a store that is kept, which the sovereign profile insists on.
    persistent: true,
    async commit(commit) {
      const refusal = await store.commit(commit);
      if (refusal) return refusal;
      const before = stored.get(commit.run.id) ?? { evidence: '', count: 0 };
      const evidence = before.evidence + commit.evidence;
      stored.set(commit.run.id, { evidence, count: commit.run.evidenceCount });
      onEvidence(inCallOrder(parseEvidence(commit.run, evidence).slice(before.count)));
      return undefined;
    },
  };
}

/** Reads that run together end in any order, which must not decide whether a test passes. */
function inCallOrder(records: EvidenceRecord[]): EvidenceRecord[] {
  const isExecution = ({ family }: EvidenceRecord) => family === 'tool.execution';
  const executions = records.filter(isExecution).sort((a, b) => a.call! - b.call!);
  return records.map((record) => (isExecution(record) ? executions.shift()! : record));
}

function memoryCache(): AnswerCache {
  const entries = new Map<string, { value: string; expiresAt: number }>();
  return {
    async get(key) {
      const entry = entries.get(key);
      return entry && entry.expiresAt > Date.now() ? entry.value : undefined;
    },
    set: async (key, value, ttlMs = Infinity) =>
      entries.set(key, { value, expiresAt: Date.now() + ttlMs }),
  };
}
