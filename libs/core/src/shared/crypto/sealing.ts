import {
  createCipheriv,
  createDecipheriv,
  hash,
  createSecretKey,
  randomBytes,
  type KeyObject,
} from 'node:crypto';

const FIRST_FORMAT = 1;
const KEY_ID_BYTES = 6;
const NONCE_START = 1 + KEY_ID_BYTES;
const NONCE_BYTES = 12;
const TEXT_START = NONCE_START + NONCE_BYTES;
const TAG_BYTES = 16;

let nonces = Buffer.alloc(0);
let usedBytes = 0;

/** Draws many at once, as `randomUUID` does: a call to the generator costs as much as a cipher. */
function nextNonce(): Buffer {
  if (usedBytes === nonces.length) [nonces, usedBytes] = [randomBytes(NONCE_BYTES * 256), 0];
  return nonces.subarray(usedBytes, (usedBytes += NONCE_BYTES));
}

/** An AES-256-GCM key. What it seals is: format, key id, nonce, ciphertext, tag. */
export class SealingKey {
  readonly id: string;
  private readonly header: Buffer;
  private readonly key: KeyObject;

  constructor(readonly bytes: Buffer) {
    const id = hash('sha256', bytes, 'buffer').subarray(0, KEY_ID_BYTES);
    this.id = id.toString('hex');
    this.key = createSecretKey(bytes);
    this.header = Buffer.concat([Buffer.of(FIRST_FORMAT), id]);
  }

  /** `place` says where the text belongs; it will open nowhere else. */
  seal(text: string | Uint8Array, place: string, format = FIRST_FORMAT): Buffer {
    const nonce = nextNonce();
    const cipher = createCipheriv('aes-256-gcm', this.key, nonce).setAAD(boundTo(place, format));
    const sealed = Buffer.concat([
      this.header,
      nonce,
      cipher.update(text),
      cipher.final(),
      cipher.getAuthTag(),
    ]);
    sealed[0] = format;
    return sealed;
  }

  /** Gives nothing if the bytes or the place are not the ones that were sealed. */
  open(sealed: Uint8Array, place: string): string | undefined {
    return this.openBytes(sealed, place)?.toString();
  }

  openBytes(sealed: Uint8Array, place: string): Buffer | undefined {
    if (sealed.length < TEXT_START + TAG_BYTES) return undefined;
    const decipher = createDecipheriv(
      'aes-256-gcm',
      this.key,
      sealed.subarray(NONCE_START, TEXT_START),
    );
    decipher.setAAD(boundTo(place, formatOf(sealed))).setAuthTag(sealed.subarray(-TAG_BYTES));
    const text = decipher.update(sealed.subarray(TEXT_START, -TAG_BYTES));
    try {
      decipher.final();
    } catch {
      return undefined;
    }
    return text;
  }
}

/** A later format is authenticated with the place, so that nobody can relabel it. */
function boundTo(place: string, format: number): Buffer {
  return Buffer.from(format === FIRST_FORMAT ? place : `format ${format} ${place}`);
}

/** The format of the sealed text. It can be trusted once the text has opened. */
export function formatOf(sealed: Uint8Array): number {
  return sealed[0] ?? 0;
}

export function keyIdOf(sealed: Uint8Array): string {
  return Buffer.from(sealed.subarray(1, NONCE_START)).toString('hex');
}
