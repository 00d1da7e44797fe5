import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { isRecord } from '#core';
import { markRounded, parseExactly } from './exact-numbers.js';

/** The field that holds what a result says beside its structured content. */
const TEXT_FIELD = '_text';
const TEXT_TYPES = /^text\/|[/+](json|xml|yaml)(;|$)/i;

function decoded({ blob, mimeType = '' }: { blob: string; mimeType?: string }) {
  const bytes = TEXT_TYPES.test(mimeType) && Buffer.from(blob, 'base64');
  return bytes && isUtf8(bytes) ? bytes.toString() : undefined;
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') {
    const { uri, name, title, description, mimeType, size } = block;
    return `[link ${JSON.stringify({ uri, name, title, description, mimeType, size })}]`;
  }
  if (block.type !== 'resource') return `[${block.mimeType} content, left out]`;
  const { resource } = block;
  const about = JSON.stringify({ uri: resource.uri, mimeType: resource.mimeType });
  const text = 'text' in resource ? resource.text : decoded(resource);
  return text === undefined
    ? `[binary resource ${about}, left out]`
    : `[resource ${about}]\n${text}`;
}

function mediaOf(block: ContentBlock): string | undefined {
  if (block.type === 'image' || block.type === 'audio') return block.data;
  if (block.type !== 'resource' || 'text' in block.resource) return undefined;
  return decoded(block.resource) === undefined ? block.resource.blob : undefined;
}

const isMedia = (block: ContentBlock) => mediaOf(block) !== undefined;

/** The value as `text` has it, if the text only repeats the value. */
function copyIn(text: string, value: unknown): { value: unknown } | undefined {
  if (text === value) return { value };
  try {
    return isDeepStrictEqual(JSON.parse(text), JSON.parse(JSON.stringify(value)))
      ? { value: parseExactly(text) }
      : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Separates the data from what else the texts say. Servers repeat their data as text for older
 * clients: whole, or without its one wrapping field, and then perhaps with a block for each item.
 */
function withoutRepeats(texts: string[], data: unknown): { data: unknown; texts: string[] } {
  const [only, ...others] = isRecord(data) ? Object.entries(data) : [];
  const [field, inner] = only && others.length === 0 ? only : [];
  if (field !== undefined && Array.isArray(inner) && inner.length === texts.length) {
    const items = texts.map((text, index) => copyIn(text, inner[index]));
    if (items.every((item) => item !== undefined)) {
      return { data: { [field]: items.map(({ value }) => value) }, texts: [] };
    }
  }
  for (const text of texts) {
    const whole = copyIn(text, data);
    const part = whole || field === undefined ? undefined : copyIn(text, inner);
    if (!whole && !part) continue;
    return {
      data: whole ? whole.value : { [field!]: part!.value },
      texts: texts.filter((each) => each !== text),
    };
  }
  return { data: markRounded(data), texts };
}

/** A model's tool result holds no media, so that is only named. */
function partsOf({ content, structuredContent }: CallToolResult): { data: unknown; text: string } {
  // Some servers write null for a field that they do not use.
  if (structuredContent == null) return { data: undefined, text: textOf({ content }) };
  // Servers repeat their media in the data, as the official filesystem server does.
  const media = new Set<unknown>(content.map(mediaOf).filter(Boolean));
  const repeated = new Set<unknown>();
  const leaveOut = (_: string, value: unknown) =>
    media.has(value) ? (repeated.add(value), '[left out]') : value;
  const withoutMedia = (value: unknown): unknown =>
    media.size === 0 ? value : JSON.parse(JSON.stringify(value, leaveOut));

  const texts = content.filter((block) => !isMedia(block)).map(blockText);
  const rest = withoutRepeats(texts, structuredContent);
  const data = withoutMedia(rest.data);
  const unnamed = content.filter((block) => isMedia(block) && !repeated.has(mediaOf(block)));
  return { data, text: [...rest.texts, ...unnamed.map(blockText)].join('\n') };
}

/** A result's content blocks as text. */
export function textOf({ content }: Pick<CallToolResult, 'content'>): string {
  return content.map(blockText).join('\n');
}

/** What the tool returned. Structured content keeps its fields at the top, where policy reads them. */
export function valueOf(result: CallToolResult): unknown {
  const { data, text } = partsOf(result);
  if (data === undefined) return text || undefined;
  if (!text) return data;
  const fields = isRecord(data) ? data : { result: data };
  let name = TEXT_FIELD;
  while (Object.hasOwn(fields, name)) name = `_${name}`;
  return { ...fields, [name]: text };
}

/** All that a result with `isError` says. */
export function messageOf(result: CallToolResult): string {
  const { data, text } = partsOf(result);
  return [text, JSON.stringify(data)].filter(Boolean).join('\n');
}

/** All that a JSON-RPC error says. */
export function errorMessageOf(error: { code: number; message: string; data?: unknown }): string {
  const detail = error.data == null ? '' : `\n${JSON.stringify(markRounded(error.data))}`;
  return `Error ${error.code}: ${error.message}${detail}`;
}
