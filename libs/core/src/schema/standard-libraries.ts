import type { Draft } from './json-schema/nodes.js';
import { MARKED_READ_ONLY } from './json-schema/read-only.js';

interface ZodContext {
  readonly zodSchema: {
    readonly _zod: { readonly def: ZodDefinition };
    meta?(): { readonly readOnly?: unknown } | undefined;
  };
  readonly jsonSchema: Draft;
}

interface ZodDefinition {
  readonly type?: string;
  readonly coerce?: boolean;
  readonly pattern?: RegExp;
  readonly checks?: readonly ZodContext['zodSchema'][];
}

interface ValibotContext {
  readonly valibotSchema: { readonly type: string };
  readonly valibotAction: { readonly type: string; readonly requirement?: RegExp };
  readonly jsonSchema: Draft;
  readonly errors: readonly string[] | undefined;
}

/** Valibot gives these a JSON Schema format that demands the seconds and zone which they forbid. */
const VALIBOT_LOCAL_TIMES = new Set([
  'iso_date_time',
  'iso_date_time_second',
  'iso_time',
  'iso_time_second',
]);

/** zod also writes `readOnly` for `.readonly()`, which only freezes a value that the model sends. */
export const READ_ONLY_KEYWORDS: Partial<Record<string, string>> = { zod: MARKED_READ_ONLY };

/** Corrects each library's conversion where it would refuse values that the library accepts. */
export const LIBRARY_OPTIONS: Partial<Record<string, Record<string, unknown>>> = {
  zod: {
    unrepresentable: ({ zodSchema }: ZodContext) => {
      const { type, coerce } = zodSchema._zod.def;
      return type === 'date' && coerce ? { type: 'string', format: 'date-time' } : 'throw';
    },
    override: ({ zodSchema, jsonSchema }: ZodContext) => {
      if (zodSchema.meta?.()?.readOnly === true) jsonSchema[MARKED_READ_ONLY] = true;
      const checks = zodSchema._zod.def.checks ?? [];
      // A JSON Schema pattern has no flags; zod still checks the real expression.
      if (checks.some((check) => /[ims]/.test(check._zod.def.pattern?.flags ?? ''))) {
        delete jsonSchema.pattern;
        delete jsonSchema.allOf;
      }
    },
  },
  valibot: {
    overrideSchema: ({ valibotSchema, jsonSchema, errors }: ValibotContext) =>
      valibotSchema.type === 'loose_object' && !errors
        ? { ...jsonSchema, additionalProperties: true }
        : undefined,
    overrideAction: ({ valibotAction, jsonSchema, errors }: ValibotContext) => {
      if (VALIBOT_LOCAL_TIMES.has(valibotAction.type)) {
        return { ...jsonSchema, format: undefined, pattern: valibotAction.requirement?.source };
      }
      // Actions that JSON Schema cannot express, such as `check` and `trim`, still run in valibot.
      if (!errors) return undefined;
      return valibotAction.type === 'regex' ? { ...jsonSchema, pattern: undefined } : jsonSchema;
    },
  },
};
