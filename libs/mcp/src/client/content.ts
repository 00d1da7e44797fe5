import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`;
  if (block.type !== 'resource') return `[${block.mimeType} content, left out]`;
  const { resource } = block;
  return 'text' in resource ? resource.text : `[binary resource ${resource.uri}, left out]`;
}

/** A result's content as text. A model's tool result holds no media, so that is only named. */
export function textOf({ content }: CallToolResult): string {
  return content.map(blockText).join('\n');
}

/** What the tool returned. Structured content comes first, so that policy can read its fields. */
export function valueOf(result: CallToolResult): unknown {
  if (result.structuredContent !== undefined) return result.structuredContent;
  return textOf(result) || undefined;
}
