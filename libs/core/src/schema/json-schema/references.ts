import type { JsonSchema } from '../../shared/types.js';
import { mapSubschemas, resolvePointer, type SchemaNode } from './nodes.js';

const DEFAULT_BASE = 'https://schema.invalid/root';

/** Resolves `$ref` inside one document, by pointer, `$anchor` or `$id`. Nothing is fetched. */
export class References {
  private readonly bases = new Map<JsonSchema, string>();
  private readonly identified = new Map<string, JsonSchema>();

  constructor(private readonly root: JsonSchema) {}

  targetOf(node: JsonSchema): SchemaNode | undefined {
    if (typeof node.$ref !== 'string') return undefined;
    if (this.bases.size === 0) this.index(this.root, DEFAULT_BASE);
    const base = this.bases.get(node) ?? this.bases.get(this.root) ?? DEFAULT_BASE;
    const { document, fragment } = locate(node.$ref, base);
    if (fragment !== '' && !fragment.startsWith('/')) {
      return this.identified.get(`${document}#${fragment}`);
    }
    const resource = this.identified.get(document);
    return resource && resolvePointer(resource, `#${fragment}`);
  }

  private index(node: JsonSchema, outerBase: string): JsonSchema {
    if (this.bases.has(node)) return node;
    const { document, fragment } = locate(typeof node.$id === 'string' ? node.$id : '', outerBase);
    this.bases.set(node, document);
    if (!this.identified.has(document)) this.identified.set(document, node);
    const anchor = node.$anchor ?? fragment;
    if (typeof anchor === 'string' && anchor) this.identified.set(`${document}#${anchor}`, node);
    return mapSubschemas(node, (child) => this.index(child, document));
  }
}

function locate(reference: string, base: string): { document: string; fragment: string } {
  const [address = '', fragment = ''] = reference.split('#');
  if (address === '') return { document: base, fragment };
  return {
    document: URL.canParse(address, base) ? new URL(address, base).href : address,
    fragment,
  };
}
