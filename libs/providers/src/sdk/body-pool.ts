/** Node pools smaller buffers itself. */
const MIN_POOLED_BYTES = 4096;
const MAX_SPARE_BYTES = 8 * 1024 * 1024;

/**
 * Memory for one provider's request bodies. Each request repeats the history, and a new buffer for
 * each would have V8 collect the whole heap every few runs.
 */
export class BodyPool {
  /** By size, which is a power of two. */
  readonly #spares = new Map<number, ArrayBufferLike[]>();
  #spareBytes = 0;

  join(parts: readonly Buffer[]): Buffer {
    const length = parts.reduce((sum, part) => sum + part.length, 0);
    if (!isPooled(length)) return Buffer.concat(parts, length);
    const size = 2 ** Math.ceil(Math.log2(length));
    const spare = this.#spares.get(size)?.pop();
    if (spare) this.#spareBytes -= size;
    const body = Buffer.from(spare ?? Buffer.allocUnsafeSlow(size).buffer, 0, length);
    let offset = 0;
    for (const part of parts) {
      body.set(part, offset);
      offset += part.length;
    }
    return body;
  }

  /** Takes back a body that the server has answered, and that no socket can still be sending. */
  recycle({ length, buffer }: Buffer): void {
    const size = buffer.byteLength;
    if (!isPooled(length) || this.#spareBytes + size > MAX_SPARE_BYTES) return;
    this.#spareBytes += size;
    if (!this.#spares.get(size)?.push(buffer)) this.#spares.set(size, [buffer]);
  }
}

const isPooled = (length: number) => length >= MIN_POOLED_BYTES && length <= MAX_SPARE_BYTES / 4;
