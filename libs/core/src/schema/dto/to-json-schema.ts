import type { JsonSchema } from '../../shared/types.js';
import { orNull } from '../json-schema/nodes.js';
import type { DtoPlan, ValuePlan } from './plan.js';

/** Writes a plan as JSON Schema. Classes are inlined, unless they contain themselves. */
export function toJsonSchema(root: ValuePlan): JsonSchema {
  const writer = new Writer(root.form === 'dto' ? root.dto : undefined);
  const schema = root.form === 'dto' ? writer.object(root.dto) : writer.value(root);
  const { definitions } = writer;
  return definitions.size > 0 ? { ...schema, $defs: Object.fromEntries(definitions) } : schema;
}

/** The discriminator that a class carries as a member of a union. */
interface Tag {
  readonly name: string;
  readonly value: unknown;
}

interface Entry {
  schema?: JsonSchema;
  /** Set once the class is met inside itself. */
  definition?: string;
}

class Writer {
  readonly definitions = new Map<string, JsonSchema>();
  private readonly entries = new Map<DtoPlan, Map<string | undefined, Entry>>();

  constructor(private readonly root: DtoPlan | undefined) {}

  value(plan: ValuePlan): JsonSchema {
    const schema = Object.assign({}, this.structure(plan), plan.keywords);
    return plan.nullable ? orNull(schema) : schema;
  }

  object({ fields }: DtoPlan, tag?: Tag): JsonSchema {
    const others = fields.filter(({ metadata }) => metadata.name !== tag?.name);
    const properties = others.map<[string, JsonSchema]>(({ metadata, value, constantDefault }) => [
      metadata.name,
      { ...this.value(value), ...(constantDefault !== undefined && { default: constantDefault }) },
    ]);
    const required = others.filter((field) => field.required).map(({ metadata }) => metadata.name);
    if (tag) {
      properties.unshift([tag.name, { type: typeof tag.value, enum: [tag.value] }]);
      required.unshift(tag.name);
    }
    return {
      type: 'object',
      properties: Object.fromEntries(properties),
      ...(required.length > 0 && { required }),
      additionalProperties: false,
    };
  }

  private structure(plan: ValuePlan): JsonSchema {
    switch (plan.form) {
      case 'plain':
        return {};
      case 'date':
        return { type: 'string', format: 'date-time' };
      case 'list':
        return { type: 'array', items: this.value(plan.items) };
      case 'dto':
        return plan.dto === this.root ? { $ref: '#' } : this.nested(plan.dto);
      case 'union':
        return {
          anyOf: Array.from(plan.members, ([value, dto]) =>
            this.nested(dto, { name: plan.tag, value }),
          ),
        };
    }
  }

  private nested(dto: DtoPlan, tag?: Tag): JsonSchema {
    const byTag = this.entries.get(dto) ?? new Map<string | undefined, Entry>();
    this.entries.set(dto, byTag);
    const key = JSON.stringify(tag);
    let entry = byTag.get(key);
    if (!entry) {
      byTag.set(key, (entry = {}));
      entry.schema = this.object(dto, tag);
      if (entry.definition) this.definitions.set(entry.definition, entry.schema);
    } else if (!entry.schema) {
      entry.definition ??= this.reserve(dto.type.name);
    }
    return entry.definition ? { $ref: `#/$defs/${entry.definition}` } : (entry.schema ?? {});
  }

  private reserve(className: string): string {
    let name = className.replaceAll(/\W/g, '') || 'Item';
    while (this.definitions.has(name)) name += '_';
    this.definitions.set(name, {});
    return name;
  }
}
