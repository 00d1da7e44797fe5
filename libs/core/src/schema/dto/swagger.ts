import 'reflect-metadata';
import type { Class, JsonSchema } from '../../shared/types.js';
import { incidental } from '../../shared/values/canonical.js';
import { snapshot } from '../../shared/values/snapshot.js';
import { isRecord, type Draft } from '../json-schema/nodes.js';

/** What is read of `@ApiProperty()`. */
export interface ApiPropertyOptions {
  readonly description?: string;
  readonly required?: boolean;
  readonly nullable?: boolean;
  readonly readOnly?: boolean;
  readonly type?: unknown;
  readonly isArray?: boolean;
  readonly enum?: unknown;
  readonly items?: { readonly enum?: unknown };
  readonly example?: unknown;
  readonly examples?: unknown;
  readonly [keyword: string]: unknown;
}

/** What Swagger's documentation adds to a field's schema. */
export interface Documentation {
  readonly description: string | undefined;
  readonly examples: readonly unknown[];
  /** Keywords, by the kind of value that they bound. */
  readonly bounds: Readonly<Record<'number' | 'string' | 'array', JsonSchema>>;
}

const OPTIONS = 'swagger/apiModelProperties';
const HIDDEN = 'swagger/apiModelPropertyHidden';
/** The static method in which the CLI plugin leaves what it found in the source. */
const PLUGIN_FACTORY = '_OPENAPI_METADATA_FACTORY';

export function documentedProperties(type: Class): string[] {
  const keys: string[] = Reflect.getMetadata(`${OPTIONS}Array`, type.prototype) ?? [];
  return keys.map((key) => key.slice(1));
}

export function apiOptionsOf(type: Class, property: string): ApiPropertyOptions | undefined {
  return Reflect.getMetadata(OPTIONS, type.prototype, property);
}

/**
 * Whether the API's clients may not set a field, or undefined if Swagger is told nothing of it.
 * As in Swagger, a subclass that documents a hidden field shows it again.
 */
export function isServerSet(type: Class, property: string): boolean | undefined {
  for (let owner = type.prototype; owner; owner = Object.getPrototypeOf(owner)) {
    if (Reflect.getOwnMetadata(HIDDEN, owner, property)) return true;
    const options: ApiPropertyOptions | undefined = Reflect.getOwnMetadata(
      OPTIONS,
      owner,
      property,
    );
    if (options) return options.readOnly === true;
  }
  return undefined;
}

export function documentationOf(type: Class, property: string): Documentation {
  const plugin = pluginOptionsOf(type, property);
  const options = { ...plugin, ...apiOptionsOf(type, property) };
  // The plugin's bounds only repeat the validators, and some wrongly: @IsPositive() becomes 1.
  const pick = (...keywords: string[]): Draft =>
    Object.fromEntries(
      keywords
        .filter((keyword) => Number.isFinite(options[keyword]))
        .filter((keyword) => options[keyword] !== plugin?.[keyword])
        .map((keyword) => [keyword, options[keyword]]),
    );
  const number = pick('minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf');
  for (const [flag, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (options[flag] !== true || !(bound in number)) continue;
    number[flag] = number[bound];
    delete number[bound];
  }
  return {
    description: options.description,
    examples: examplesIn(options),
    bounds: { number, string: pick('minLength', 'maxLength'), array: pick('minItems', 'maxItems') },
  };
}

/** An example such as `new Date()` differs in every process, and must not void an approval. */
export function examplesKeyword(examples: readonly unknown[], isList: boolean): JsonSchema {
  if (examples.length === 0) return {};
  const values = examples.map((each) => (isList && !Array.isArray(each) ? [each] : each));
  return { examples: incidental(values) };
}

function examplesIn({ example, examples }: ApiPropertyOptions): unknown[] {
  const named = Object.values(isRecord(examples) ? examples : {});
  const listed = Array.isArray(examples)
    ? examples
    : named.map((each) => (isRecord(each) && 'value' in each ? each.value : each));
  return [example, ...listed].map((each) => snapshot(each)).filter((each) => each !== undefined);
}

function pluginOptionsOf(type: Class, property: string): ApiPropertyOptions | undefined {
  for (let owner = type; owner.prototype; owner = Object.getPrototypeOf(owner)) {
    const found = Object.hasOwn(owner, PLUGIN_FACTORY)
      ? Reflect.get(owner, PLUGIN_FACTORY).call(owner)[property]
      : undefined;
    if (found) return found;
  }
  return undefined;
}
