import {
  createCipheriv,
  createDecipheriv,
  hash,
  createSecretKey,
  randomBytes,
  type KeyObject,
} from 'node:crypto';

const FORMAT = 1;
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
    this.header = Buffer.concat([Buffer.of(FORMAT), id]);
  }

  /** `place` says where the text belongs; it will open nowhere else. */
  seal(text: string, place: string): Buffer {
    const nonce = nextNonce();
    const cipher = createCipheriv('aes-256-gcm', this.key, nonce).setAAD(Buffer.from(place));
    return Buffer.concat([
      this.header,
      nonce,
      cipher.update(text),
      cipher.final(),
      cipher.getAuthTag(),
    ]);
  }

  /** Gives nothing if the bytes or the place are not the ones that were sealed. */
  open(sealed: Uint8Array, place: string): string | undefined {
    if (sealed[0] !== FORMAT || sealed.length < TEXT_START + TAG_BYTES) return undefined;
    const decipher = createDecipheriv(
      'aes-256-gcm',
      this.key,
      sealed.subarray(NONCE_START, TEXT_START),
    );
    decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
    const text = decipher.update(sealed.subarray(TEXT_START, -TAG_BYTES));
    try {
      decipher.final();
    } catch {
      return undefined;
    }
    return text.toString();
  }
}

export function keyIdOf(sealed: Uint8Array): string {
  return Buffer.from(sealed.subarray(1, NONCE_START)).toString('hex');
}
