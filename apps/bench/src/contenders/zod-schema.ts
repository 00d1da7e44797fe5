import { z } from 'zod';
import type { Schema } from '../model/scenario.js';

function valueOf(schema: Schema): z.ZodType {
  if (schema.enum) return z.enum(schema.enum);
  if (schema.type === 'object') return zodSchema(schema);
  if (schema.type === 'array') return z.array(valueOf(schema.items!));
  return { string: z.string, integer: z.int, number: z.number, boolean: z.boolean }[schema.type]();
}

/** The schema as a peer's user would write it. The scenarios have no optional fields. */
export function zodSchema({ properties = {} }: Schema): z.ZodObject {
  const fields = Object.entries(properties).map(([name, field]) => {
    const value = valueOf(field);
    return [name, field.description ? value.describe(field.description) : value] as const;
  });
  return z.object(Object.fromEntries(fields));
}
