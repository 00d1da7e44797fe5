import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`;
  if (block.type !== 'resource') return `[${block.mimeType} content, left out]`;
  const { resource } = block;
  return 'text' in resource ? resource.text : `[binary resource ${resource.uri}, left out]`;
}

function mediaOf(block: ContentBlock): string | undefined {
  if (block.type === 'image' || block.type === 'audio') return block.data;
  return block.type === 'resource' && 'blob' in block.resource ? block.resource.blob : undefined;
}

/** A result's content as text. A model's tool result holds no media, so that is only named. */
export function textOf({ content }: CallToolResult): string {
  return content.map(blockText).join('\n');
}

/** What the tool returned. Structured content comes first, so that policy can read its fields. */
export function valueOf(result: CallToolResult): unknown {
  const { structuredContent, content } = result;
  if (structuredContent === undefined) return textOf(result) || undefined;
  // Servers repeat their media there, as the official filesystem server does.
  const media = new Set<unknown>(content.map(mediaOf).filter(Boolean));
  if (media.size === 0) return structuredContent;
  return JSON.parse(JSON.stringify(structuredContent), (_, value: unknown) =>
    media.has(value) ? '[left out]' : value,
  );
}
