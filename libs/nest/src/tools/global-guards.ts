import * as nestConstants from '@nestjs/common/constants.js';
import { Reflector, type ApplicationConfig } from '@nestjs/core';
import type { Class, ConfigurationProblem } from '#core';
import { dependenciesOf } from '../discovery/unlisted-classes.js';
import { enhancersOf, type EnhancerSource } from './enhancer-metadata.js';

// Global guards do not run on tool calls, since most need a live request: a token, an address, a
// response. So `@Roles('admin')` on a tool would protect nothing if its guard is global. Nest does
// not record which guard reads which metadata, so start-up has the application say.

const NEST_KEYS = new Set<unknown>(Object.values(nestConstants));

/** The keys of TypeScript, Toolgate and Nest's own packages. None of them restricts a caller. */
const LIBRARY_KEY =
  /^(design:|toolgate\.|swagger\/|graphql:|microservices:|websockets:|bullmq:|bull:|cache_module:|THROTTLER:|SCHEDULER?_|EVENT_LISTENER_METADATA$)/;

/** The `@Public()` of Nest's manual, which can only let more callers in. */
const PUBLIC_KEY = /^(is_?)?public$|^IS_PUBLIC_KEY$/i;

/** The global guards that may read a tool's metadata: all but throttlers and `requestOnlyGuards`. */
export function globalGuardsOf(
  config: ApplicationConfig,
  requestOnly: readonly EnhancerSource[],
): EnhancerSource[] {
  const perRequest = config.getGlobalRequestGuards().flatMap(({ metatype }) => metatype ?? []);
  return [...config.getGlobalGuards(), ...perRequest].filter(
    (guard) => !isThrottler(guard) && !requestOnly.some((listed) => isSameGuard(listed, guard)),
  );
}

/**
 * Finds metadata on a tool that may be meant for a global guard. `hasOwnReader` says that the tool's
 * own guards and interceptors are enough to be reading it.
 */
export function findUnreadMetadata(
  type: Class,
  handler: Function,
  globalGuards: readonly EnhancerSource[],
): (Omit<ConfigurationProblem, 'where'> & { hasOwnReader: boolean }) | undefined {
  const ownGuards = enhancersOf('guard', type, handler);
  const skipped = globalGuards.filter((guard) => !ownGuards.some((own) => isSameGuard(own, guard)));
  const keys = new Set([type, handler].flatMap(applicationKeysOf));
  if (skipped.length === 0 || keys.size === 0) return undefined;

  const ownEnhancers = new Set([...ownGuards, ...enhancersOf('interceptor', type, handler)]);
  const keyNames = [...keys].map((key) => `"${nameOfKey(key)}"`).join(', ');
  const guardNames = skipped.map((guard) => classOfEnhancer(guard).name).join(', ');
  return {
    problem: `It has the metadata ${keyNames}, and global guards (${guardNames}) do not run on tool calls.`,
    remedy:
      'Put each guard that reads it on the tool or its class with @UseGuards(), and list the ' +
      "others in ToolgateModule's requestOnlyGuards option.",
    hasOwnReader: [...ownEnhancers].filter(hasReflector).length >= keys.size,
  };
}

function applicationKeysOf(target: object): unknown[] {
  return Reflect.getMetadataKeys(target).filter((key: unknown) => {
    const name = nameOfKey(key);
    const isPublic = PUBLIC_KEY.test(name) && Reflect.getMetadata(key, target) === true;
    return !NEST_KEYS.has(key) && !LIBRARY_KEY.test(name) && !isPublic;
  });
}

function nameOfKey(key: unknown): string {
  if (typeof key === 'symbol') return key.description ?? '';
  return typeof key === 'function' ? key.name : String(key);
}

function classOfEnhancer(source: EnhancerSource): Class {
  return (typeof source === 'function' ? source : source.constructor) as Class;
}

/** Two instances of one class may be set up differently, so only a class stands for its instances. */
function isSameGuard(named: EnhancerSource, guard: EnhancerSource): boolean {
  return named === guard || named === classOfEnhancer(guard);
}

/** By name, since `@nestjs/throttler` need not be installed. */
function isThrottler(guard: EnhancerSource): boolean {
  for (let type = classOfEnhancer(guard); type; type = Object.getPrototypeOf(type)) {
    if (type.name === 'ThrottlerGuard') return true;
  }
  return false;
}

function hasReflector(source: EnhancerSource): boolean {
  return typeof source === 'function'
    ? dependenciesOf(source as Class).includes(Reflector)
    : Object.values(source).some((field) => field instanceof Reflector);
}
