/** A smaller body is copied whole, which costs less than looking for what it shares. */
const MIN_KEPT_BYTES = 32 * 1024;
const GROWTH = 1.5;

/** A request's body, at the start of a buffer that may have room for more. */
export interface Body {
  readonly bytes: Buffer;
  readonly parts: readonly Buffer[];
  readonly room: Buffer;
}

const answered = new WeakMap<object, Body>();

/** Lets a run's next body be written over this one, which has had its reply. */
export function releaseBody(body: Body, run: object | undefined): void {
  if (run && body.bytes.length >= MIN_KEPT_BYTES) answered.set(run, body);
}

/** Joins the parts of a request. It is mostly the run's last, so only what differs is copied. */
export function joinBody(parts: readonly Buffer[], run: object | undefined): Body {
  const size = parts.reduce((sum, { length }) => sum + length, 0);
  const last = run && answered.get(run);
  if (!last) {
    const bytes = Buffer.concat(parts, size);
    return { bytes, parts, room: bytes };
  }

  answered.delete(run);
  const fits = size <= last.room.length;
  const room = fits ? last.room : Buffer.allocUnsafeSlow(Math.ceil(size * GROWTH));
  let isInPlace = fits;
  let offset = 0;
  for (const [index, part] of parts.entries()) {
    const before = last.parts[index];
    isInPlace &&= before === part || before?.equals(part) === true;
    if (!isInPlace) room.set(part, offset);
    offset += part.length;
  }
  return { bytes: room.subarray(0, size), parts, room };
}
