import {
  createHmac,
  createSecretKey,
  hash,
  hkdfSync,
  randomBytes,
  timingSafeEqual,
  type KeyObject,
} from 'node:crypto';
import { ConfigurationException } from '../errors/configuration-exception.js';
import { IntegrityException } from '../errors/store-exceptions.js';
import { keyIdOf, SealingKey } from './sealing.js';

const SETTING = 'keyring';

/** What each secret keeps in the store, sealed: the root, and the keys that came before it. */
interface StoredRing {
  readonly root: string;
  readonly earlierKeys: string[];
}

/** The part of a store in which the rings are kept. */
interface SettingsStore {
  readSettings(): Promise<Map<string, string>>;
  addSetting(name: string, value: string): Promise<void>;
}

function derive(material: string | Buffer, purpose: string): Buffer {
  return Buffer.from(hkdfSync('sha256', material, 'toolgate', purpose, 32));
}

/**
 * The keys of one store. Data is sealed with a key derived from the first secret. Digests and
 * signatures come from a random root that outlives every secret, so that rotation leaves evidence,
 * effect keys and limits as they are.
 */
export class Keyring {
  private readonly digestKey: KeyObject;
  private readonly saltKey: string;

  private constructor(
    private readonly root: Buffer,
    private readonly current: SealingKey,
    private readonly keys: ReadonlyMap<string, SealingKey>,
  ) {
    this.digestKey = createSecretKey(this.deriveKey('digest'));
    this.saltKey = this.deriveKey('salt').toString('base64url');
  }

  static async open(store: SettingsStore, secrets: readonly string[]): Promise<Keyring> {
    const own = secrets.map((secret) => new SealingKey(derive(secret, 'seal')));
    const current = own[0]!;
    const save = (name: string, ring: StoredRing) =>
      store.addSetting(name, current.seal(JSON.stringify(ring), SETTING).toString('base64'));

    let settings = await store.readSettings();
    if (!settings.has(SETTING)) {
      // Replicas may race here; one root wins and all of them read it back.
      await save(SETTING, { root: randomBytes(32).toString('base64'), earlierKeys: [] });
      settings = await store.readSettings();
    }

    const rings = [...settings]
      .filter(([name]) => name.startsWith(SETTING))
      .flatMap(([, value]) => {
        const sealed = Buffer.from(value, 'base64');
        const key = own.find(({ id }) => id === keyIdOf(sealed));
        const text = key?.open(sealed, SETTING);
        return key && text ? { key, ...(JSON.parse(text) as StoredRing) } : [];
      });
    const root = rings[0]?.root;
    if (!root) {
      throw new ConfigurationException([
        {
          where: 'secret',
          problem: 'The store was set up with a different secret.',
          remedy: 'Give that one. To rotate, give both: secret: [next, previous].',
        },
      ]);
    }

    const earlierKeys = [
      ...new Set(rings.flatMap((ring) => [ring.key.bytes.toString('base64'), ...ring.earlierKeys])),
    ];
    if (!rings.some(({ key }) => key === current)) {
      await save(`${SETTING}.${current.id}`, { root, earlierKeys });
    }
    const keys = [...earlierKeys.map((key) => new SealingKey(Buffer.from(key, 'base64'))), ...own];
    return new Keyring(
      Buffer.from(root, 'base64'),
      current,
      new Map(keys.map((key) => [key.id, key])),
    );
  }

  /** `format` is that of the text; `formatOf` reads it back. */
  seal(text: string, place: string, format?: number): Buffer {
    return this.current.seal(text, place, format);
  }

  /** `subject` names the data in the error, if it does not open. */
  open(sealed: Uint8Array, place: string, subject: string): string {
    const key = this.keys.get(keyIdOf(sealed));
    const text = key?.open(sealed, place);
    if (text !== undefined) return text;
    throw new IntegrityException(
      key
        ? `${subject} was edited, or copied from somewhere else.`
        : `${subject} was edited, or sealed with a secret that this process does not have.`,
    );
  }

  /** A keyed digest. Digests for different purposes never match. */
  digest(purpose: string, text: string): string {
    return createHmac('sha256', this.digestKey).update(`${purpose}\n${text}`).digest('base64url');
  }

  /**
   * A value that only this keyring can make from `subject`, and that is safe to give out. One hash
   * costs a fraction of an HMAC in Node, and with the key last it cannot be extended.
   */
  saltFor(subject: string): string {
    return hash('sha256', `${subject} ${this.saltKey}`, 'base64url');
  }

  /** Compares in constant time. */
  verify(purpose: string, text: string, digest: string): boolean {
    const expected = Buffer.from(this.digest(purpose, text));
    const given = Buffer.from(digest);
    return given.length === expected.length && timingSafeEqual(given, expected);
  }

  /** 32 bytes that stay the same for the life of the store. */
  deriveKey(purpose: string): Buffer {
    return derive(this.root, purpose);
  }
}
