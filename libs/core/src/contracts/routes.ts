import type { ModelProvider, TokenUsage } from './model-provider.js';

/** Prices per million tokens, in any one currency. Cached tokens cost `input` unless priced. */
export interface ModelPrices {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number;
  readonly cacheWrite?: number;
}

/** A name for a model, so that ids can come from configuration. */
export interface ModelAlias {
  /** Not needed with one provider or a `defaultProvider`. */
  readonly provider?: string;
  readonly model: string;
  /** Tried in order when the model fails: aliases, model ids, or models described in place. */
  readonly fallbacks?: readonly (string | ModelAlias)[];
  /** Output tokens per reply, unless the operation sets it. */
  readonly maxTokens?: number;
  readonly prices?: ModelPrices;
  /** Extra request fields, in the provider's own terms. */
  readonly providerOptions?: Readonly<Record<string, unknown>>;
}

/** How models are found. */
export interface RoutingOptions {
  /** Providers, by the name that policy and evidence know them by. */
  readonly providers?: Readonly<Record<string, ModelProvider>>;
  /** A model id to its provider's name, or an alias to a model. */
  readonly models?: Readonly<Record<string, string | ModelAlias>>;
  /** The provider of any model that `models` does not place. */
  readonly defaultProvider?: string;
}

/** One model on one provider. */
export interface Route extends Omit<ModelAlias, 'provider' | 'fallbacks'> {
  readonly providerName: string;
  readonly provider: ModelProvider;
}

type Report = (problem: string, remedy: string) => void;

/** Resolves a model and its fallbacks, in the order to try them. */
export function resolveRoutes(name: string, options: RoutingOptions, report: Report): Route[] {
  const providers = new Map(Object.entries(options.providers ?? {}));
  const models = new Map(Object.entries(options.models ?? {}));
  const onlyProvider = providers.size === 1 ? [...providers.keys()][0] : undefined;
  const routes: Route[] = [];
  const visited = new Set<string | ModelAlias>();

  function visit(target: string | ModelAlias): void {
    if (visited.has(target)) return;
    visited.add(target);
    const entry = typeof target === 'string' ? models.get(target) : target;
    if (target === 'default' && typeof entry !== 'object') {
      return report(
        'It names no model, and there is no alias called "default".',
        "Set its model, or add models: { default: { model: '…' } }.",
      );
    }
    const alias = typeof entry === 'object' ? entry : { provider: entry, model: target as string };
    const { provider: named, fallbacks = [], ...settings } = alias;
    if (typeof alias.model !== 'string' || !alias.model) {
      return report(
        'Its model id is empty.',
        'Check the model option and the models that it leads to.',
      );
    }
    const placed = models.get(alias.model);
    const providerName =
      named ??
      (typeof placed === 'string' ? placed : undefined) ??
      options.defaultProvider ??
      onlyProvider;
    const provider = providerName === undefined ? undefined : providers.get(providerName);
    if (providerName !== undefined && provider)
      routes.push({ ...settings, providerName, provider });
    else {
      report(
        `The model "${alias.model}" cannot be routed` +
          (providerName === undefined ? '.' : `: there is no provider called "${providerName}".`),
        providers.size === 0
          ? 'Add a provider to the providers option.'
          : `Point it at one of ${[...providers.keys()].join(', ')} in models, or set defaultProvider.`,
      );
    }
    fallbacks.forEach(visit);
  }

  visit(name);
  return routes;
}

export function costOf(usage: TokenUsage, prices: ModelPrices): number {
  const uncached = usage.inputTokens - usage.cacheReadTokens - usage.cacheWriteTokens;
  const perMillion =
    uncached * prices.input +
    usage.cacheReadTokens * (prices.cacheRead ?? prices.input) +
    usage.cacheWriteTokens * (prices.cacheWrite ?? prices.input) +
    usage.outputTokens * prices.output;
  return perMillion / 1e6;
}
