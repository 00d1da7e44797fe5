import { createPrivateKey, createPublicKey, sign, verify, type KeyObject } from 'node:crypto';
import type { ConfigurationProblem } from '../shared/errors/configuration-exception.js';
import { UsageException } from '../shared/errors/usage-exception.js';

/** What comes before the 32-byte seed in an Ed25519 PKCS #8 key (RFC 8410). */
const PKCS8_PREFIX = Buffer.from('302e020100300506032b657004220420', 'hex');
const PEM_BLOCK = /-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g;

/** A public key's 32 bytes in base64url. Signed lines name their key this way. */
const nameOf = (key: KeyObject) => key.export({ format: 'jwk' }).x!;

function readEd25519(create: (pem: string) => KeyObject, pem: string): KeyObject | undefined {
  try {
    // Environment files often hold a PEM on one line, with its line breaks escaped.
    const key = create(pem.replaceAll('\\n', '\n').trim());
    return key.asymmetricKeyType === 'ed25519' ? key : undefined;
  } catch {
    return undefined;
  }
}

/** What is wrong with the `evidence.signingKey` option, if anything. */
export function signingKeyProblem(pem: string | undefined): ConfigurationProblem | undefined {
  if (pem === undefined || readEd25519(createPrivateKey, pem)) return undefined;
  return {
    where: 'evidence.signingKey',
    problem: 'It is not the text of an unencrypted Ed25519 private key in PEM form.',
    remedy: 'Make one with: openssl genpkey -algorithm ed25519',
  };
}

export function toPem(name: string): string {
  return createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x: name }, format: 'jwk' })
    .export({ type: 'spki', format: 'pem' })
    .toString();
}

/** Signs checkpoints and exports. */
export class SigningKey {
  readonly name: string;
  readonly #key: KeyObject;

  constructor(pem: string | undefined, seed: Buffer) {
    this.#key =
      pem === undefined
        ? createPrivateKey({
            key: Buffer.concat([PKCS8_PREFIX, seed]),
            format: 'der',
            type: 'pkcs8',
          })
        : readEd25519(createPrivateKey, pem)!;
    this.name = nameOf(createPublicKey(this.#key));
  }

  sign(text: string): string {
    return sign(null, Buffer.from(text), this.#key).toString('base64url');
  }
}

/** The public keys that a verifier trusts. */
export class TrustedKeys {
  readonly #keys = new Map<string, KeyObject>();

  constructor(pems: string | readonly string[]) {
    const blocks = [pems].flat().flatMap((text) => String(text).match(PEM_BLOCK) ?? ['']);
    for (const block of blocks.length > 0 ? blocks : ['']) {
      const key = readEd25519(createPublicKey, block);
      if (!key) {
        throw new UsageException(
          'The public key is not an Ed25519 public key in PEM form ("-----BEGIN PUBLIC KEY-----"), saved as UTF-8.',
        );
      }
      this.#keys.set(nameOf(key), key);
    }
  }

  has(name: string): boolean {
    return this.#keys.has(name);
  }

  verify(text: string, signed: { key: string; signature: string }): boolean {
    const key = this.#keys.get(signed.key);
    const signature = Buffer.from(signed.signature, 'base64url');
    // Decoding passes over stray characters.
    if (signature.toString('base64url') !== signed.signature) return false;
    return key !== undefined && verify(null, Buffer.from(text), key, signature);
  }
}
