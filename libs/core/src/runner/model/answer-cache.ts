import { toolsetOf } from '../../declare/toolset.js';
import { loggable } from '../../shared/logger.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import { canonical } from '../../shared/values/canonical.js';
import type { AnswerCache } from '../../contracts/settings.js';
import type { CompiledOperation } from '../../declare/operation.js';
import type { RunJournal } from '../../journal/run-journal.js';
import type { RunnerContext } from '../runner-context.js';

const PATIENCE_MS = 1000;

/** A cached answer, and which of the operation's models gave it. */
export interface CachedAnswer {
  readonly text: string;
  readonly routeIndex: number;
}

/** One run's place in the answer cache. A cache that fails or hangs is a miss, never an error. */
export class CacheSlot {
  private constructor(
    private readonly context: RunnerContext,
    private readonly cache: AnswerCache,
    private readonly key: string,
  ) {}

  /** Nothing if the run must not be cached. */
  static of(
    context: RunnerContext,
    operation: CompiledOperation,
    journal: RunJournal,
  ): CacheSlot | undefined {
    const { cache, keyring, identifiesCallers } = context;
    const { principal, conversationId, message, attributes, system } = journal.state.start;
    const { cacheable, maxTokens, providerOptions } = operation.options;
    const isNobody = identifiesCallers && !principal;
    if (
      !cache ||
      !cacheable ||
      operation.tools.size > 0 ||
      conversationId !== undefined ||
      isNobody
    )
      return undefined;
    const models = operation.routes.map(({ provider, prices, ...route }) => route);
    const { prefix } = toolsetOf(operation, []);
    const request = [
      journal.record.owner,
      operation.name,
      prefix,
      models,
      maxTokens,
      providerOptions,
      message,
      attributes,
      system,
    ];
    return new CacheSlot(context, cache, `toolgate:${keyring.digest('cache', canonical(request))}`);
  }

  read(): Promise<CachedAnswer | undefined> {
    const { keyring } = this.context;
    return this.tolerate(async () => {
      const sealed = await this.cache.get(this.key);
      if (typeof sealed !== 'string') return undefined;
      return JSON.parse(
        keyring.open(Buffer.from(sealed, 'base64'), this.key, 'A cached answer'),
      ) as CachedAnswer;
    });
  }

  async write(answer: CachedAnswer): Promise<void> {
    const { keyring, settings } = this.context;
    const sealed = keyring.seal(JSON.stringify(answer), this.key).toString('base64');
    await this.tolerate(async () => this.cache.set(this.key, sealed, settings.cacheTtlMs));
  }

  private async tolerate<T>(work: () => Promise<T>): Promise<T | undefined> {
    const { logger } = this.context;
    try {
      const result = await within(PATIENCE_MS, work());
      if (result !== TIMED_OUT) return result;
      logger.warn('The answer cache is too slow, and was passed over.');
    } catch (error) {
      logger.warn(`The answer cache failed, and was passed over: ${loggable(error)}`);
    }
    return undefined;
  }
}
