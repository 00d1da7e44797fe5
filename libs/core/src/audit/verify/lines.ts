import { Readable } from 'node:stream';

/** An export: its whole text, its lines, or a stream of its bytes. */
export type EvidenceSource =
  string | Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

const MAX_LINE_LENGTH = 2 ** 24;

/** Yields lines without surrounding space or a BOM. Gives `undefined` and stops at an endless one. */
export async function* readLines(source: EvidenceSource): AsyncIterable<string | undefined> {
  // A file stream with an encoding gives strings too, but cuts them anywhere.
  const givesLines = !(source instanceof Readable) || source.readableObjectMode;
  const decoder = new TextDecoder();
  let rest = '';
  for await (const chunk of typeof source === 'string' ? [source] : source) {
    const isText = typeof chunk === 'string';
    const lines = (isText ? chunk : decoder.decode(chunk, { stream: true })).split('\n');
    lines[0] = rest + lines[0];
    rest = isText && givesLines && !chunk.endsWith('\n') ? '' : lines.pop()!;
    for (const line of lines) yield line.trim();
    if (rest.length > MAX_LINE_LENGTH) return yield undefined;
  }
  if (rest) yield rest.trim();
}
