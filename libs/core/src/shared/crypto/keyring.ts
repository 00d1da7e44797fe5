import {
  createHmac,
  createSecretKey,
  hash,
  hkdfSync,
  randomBytes,
  timingSafeEqual,
  type KeyObject,
} from 'node:crypto';
import { IntegrityException } from '../errors/store-exceptions.js';
import { UsageException } from '../errors/usage-exception.js';
import {
  fenceOf,
  FIRST_RING,
  mergeRings,
  readRings,
  revokedSecret,
  sealRing,
  toKey,
  toText,
  wrongSecret,
  type Ring,
  type StoredRing,
} from './rings.js';
import { formatOf, keyIdOf, SealingKey } from './sealing.js';

const WRAPPED = 'wrapped';
/** Of a digest. A MAC that is longer starts with the id of its key. */
const DIGEST_LENGTH = 43;

/** The part of a store in which the rings are kept. */
interface SettingsStore {
  readSettings(): Promise<Map<string, string>>;
  addSetting(name: string, value: string): Promise<void>;
  replaceSettings(names: readonly string[], name: string, value: string): Promise<void>;
}

function derive(material: string | Buffer, purpose: string): Buffer {
  return Buffer.from(hkdfSync('sha256', material, 'toolgate', purpose, 32));
}

function hmac(key: KeyObject, purpose: string, text: string): string {
  return createHmac('sha256', key).update(`${purpose}\n${text}`).digest('base64url');
}

const byId = (keys: readonly SealingKey[]) => new Map(keys.map((key) => [key.id, key]));
const wrapperOf = ({ bytes }: SealingKey) => new SealingKey(derive(bytes, 'wrap'));

/**
 * The keys of one store. Data is sealed, and rows are signed, with keys derived from the first
 * secret. Digests come from a random root that outlives every secret, so that rotation leaves
 * evidence, effect keys and limits as they are. Every secret has known that root, so once one has
 * been revoked nothing is believed on its word.
 */
export class Keyring {
  /** The setting that stops this process's commits, once its secret is revoked. */
  readonly fence: string;
  /** This process has learnt that its own secret is revoked. */
  isRevoked = false;
  /** The 32 bytes from which the default key for signing evidence is made. */
  signingSeed!: Buffer;

  private readonly current: SealingKey;
  private readonly wrapper: SealingKey;
  /** Every ring seen since start-up, so that a revocation is never forgotten. */
  private readonly rings = new Map<string, Ring>();
  private merged!: Required<Pick<StoredRing, 'revokedKeys'>> & StoredRing;
  private digestKey!: KeyObject;
  private saltKey = '';
  private believed = new Map<string, SealingKey>();
  private revoked = new Map<string, SealingKey>();
  private wrappers = new Map<string, SealingKey>();
  /** By the start of the MACs that they make. The root's, which release 0.1 used, have none. */
  private macKeys = new Map<string, KeyObject>();
  private macPrefix = '';

  private constructor(
    private readonly store: SettingsStore,
    private readonly own: readonly SealingKey[],
  ) {
    this.current = own[0]!;
    this.wrapper = wrapperOf(this.current);
    this.fence = fenceOf(this.current.id);
  }

  static async open(store: SettingsStore, secrets: readonly string[]): Promise<Keyring> {
    const own = secrets.map((secret) => new SealingKey(derive(secret, 'seal')));
    const keyring = new Keyring(store, own);
    const { current, rings } = keyring;

    let settings = await store.readSettings();
    if (!settings.has(FIRST_RING)) {
      // Replicas may race here; one root wins and all of them read it back.
      const root = randomBytes(32).toString('base64');
      await store.addSetting(FIRST_RING, sealRing(current, { root, earlierKeys: [] }));
      settings = await store.readSettings();
    }
    keyring.learn(settings);
    if (rings.size === 0) throw wrongSecret();
    if (![...rings.values()].some(({ key }) => key === current))
      await store.addSetting(`${FIRST_RING}.${current.id}`, sealRing(current, keyring.merged));
    return keyring;
  }

  /** Learns of any revocation, and throws if it is of this process's secret. */
  async refresh(): Promise<void> {
    this.learn(await this.store.readSettings());
  }

  private learn(settings: ReadonlyMap<string, string>): void {
    const { rings, own, current } = this;
    const known = rings.size;
    for (const { value, ring } of readRings(settings, own)) if (ring) rings.set(value, ring);
    const merged = rings.size > known && mergeRings([...rings.values()], own);
    if (merged) this.adopt(merged);
    this.isRevoked ||= settings.has(this.fence) || this.revoked.has(current.id);
    if (this.isRevoked) throw revokedSecret();
  }

  private adopt(merged: Keyring['merged']): void {
    const { earlierKeys, revokedKeys, signingSeed } = (this.merged = merged);
    const root = Buffer.from(merged.root, 'base64');
    this.digestKey = createSecretKey(derive(root, 'digest'));
    this.saltKey = derive(root, 'salt').toString('base64url');
    this.signingSeed = signingSeed
      ? Buffer.from(signingSeed, 'base64')
      : derive(root, 'evidence-signing');
    this.revoked = byId(revokedKeys.map(toKey));
    const keys = [...earlierKeys.map(toKey), ...this.own].filter(({ id }) => !this.revoked.has(id));
    this.believed = byId(keys);
    this.wrappers = byId(keys.map(wrapperOf));
    this.macKeys = new Map(
      keys.map(({ id, bytes }) => [id, createSecretKey(derive(bytes, 'mac'))]),
    );
    if (revokedKeys.length === 0) this.macKeys.set('', this.digestKey);
    // A store's first secret signs as release 0.1 does, whose replicas may share the store.
    const isFirst = [...this.rings.values()].some(
      (ring) => ring.key === this.current && ring.earlierKeys.length === 0,
    );
    this.macPrefix = isFirst && revokedKeys.length === 0 ? '' : this.current.id;
  }

  /** `format` is that of the text; `formatOf` reads it back. */
  seal(text: string, place: string, format?: number): Buffer {
    if (this.isRevoked) throw revokedSecret();
    return this.current.seal(text, place, format);
  }

  /** `subject` names the data in the error, if it does not open. */
  open(sealed: Uint8Array, place: string, subject: string): string {
    const key = this.believed.get(keyIdOf(sealed));
    const text = key ? key.open(sealed, place) : this.openWrapped(sealed, place);
    if (text !== undefined) return text;
    const why = this.revoked.has(keyIdOf(sealed))
      ? 'was sealed with a secret that has been revoked'
      : key || this.wrappers.has(keyIdOf(sealed))
        ? 'was edited, or copied from somewhere else'
        : 'was edited, or sealed with a secret that this process does not have';
    throw new IntegrityException(`${subject} ${why}.`);
  }

  private openWrapped(sealed: Uint8Array, place: string): string | undefined {
    const inner = this.unwrap(sealed);
    const key = inner && (this.revoked.get(keyIdOf(inner)) ?? this.believed.get(keyIdOf(inner)));
    return inner && key?.open(inner, place);
  }

  private unwrap(sealed: Uint8Array): Buffer | undefined {
    return this.wrappers.get(keyIdOf(sealed))?.openBytes(sealed, WRAPPED);
  }

  /** Whether no revocation that spares this process could change what it makes of the data. */
  isOwn(sealed: Uint8Array): boolean {
    const id = keyIdOf(sealed);
    return id === this.current.id || id === this.wrapper.id;
  }

  /**
   * Seals again, with this process's key, what an earlier secret sealed. The inner seal stays, and
   * with it the place and the format. Nothing if the data needs no wrapping, or is not believed.
   */
  wrap(sealed: Uint8Array): Buffer | undefined {
    if (this.isOwn(sealed)) return undefined;
    const inner = this.believed.has(keyIdOf(sealed)) ? sealed : this.unwrap(sealed);
    return inner && this.wrapper.seal(inner, WRAPPED, formatOf(inner));
  }

  /** A keyed digest, for the life of the store. Digests for different purposes never match. */
  digest(purpose: string, text: string): string {
    return hmac(this.digestKey, purpose, text);
  }

  /**
   * A value that only this keyring can make from `subject`, and that is safe to give out. One hash
   * costs a fraction of an HMAC in Node, and with the key last it cannot be extended.
   */
  saltFor(subject: string): string {
    return hash('sha256', `${subject} ${this.saltKey}`, 'base64url');
  }

  /** A MAC, which is believed until this process's secret is revoked. */
  sign(purpose: string, text: string): string {
    const key = this.macKeys.get(this.macPrefix);
    if (!key) throw revokedSecret();
    return this.macPrefix + hmac(key, purpose, text);
  }

  /** Like `isOwn`, for a MAC. */
  isOwnMac(mac: string): boolean {
    return String(mac).slice(0, -DIGEST_LENGTH) === this.macPrefix;
  }

  /** Checks a MAC in constant time. */
  verify(purpose: string, text: string, mac: string): boolean {
    const prefix = String(mac).slice(0, -DIGEST_LENGTH);
    const key = this.macKeys.get(prefix);
    if (!key) return false;
    const expected = Buffer.from(prefix + hmac(key, purpose, text));
    const given = Buffer.from(String(mac));
    return given.length === expected.length && timingSafeEqual(given, expected);
  }

  /** The keys of the earlier secrets that are still believed. */
  private get oldKeys(): string[] {
    return this.merged.earlierKeys.filter((text) => text !== toText(this.current));
  }

  get oldSecrets(): number {
    return this.oldKeys.length;
  }

  /** Throws if this process may make no revocation, and gives the number of secrets that one would revoke. */
  async countRevocable(): Promise<number> {
    await this.namesOfRings();
    return this.oldKeys.length;
  }

  /**
   * Revokes every earlier secret. Their processes are stopped first. `move`
   * then has to wrap and sign whatever is to be kept, which is all that is believed afterwards.
   * If it throws, nothing is lost, and this can be called again.
   */
  async revokeOldSecrets(move: () => Promise<void>): Promise<void> {
    const { store, current, oldKeys } = this;
    for (const text of oldKeys) await store.addSetting(fenceOf(toKey(text).id), 'revoked');
    await move();
    const ring = sealRing(current, {
      root: this.merged.root,
      earlierKeys: [],
      revokedKeys: [...new Set([...this.merged.revokedKeys, ...oldKeys])],
      signingSeed: randomBytes(32).toString('base64'),
    });
    await store.replaceSettings(await this.namesOfRings(), FIRST_RING, ring);
    await this.refresh();
  }

  /** Throws if the store has a later secret than this process's, which must not be revoked. */
  private async namesOfRings(): Promise<string[]> {
    const settings = await this.store.readSettings();
    this.learn(settings);
    const rings = readRings(settings, this.own);
    const before = rings.flatMap(({ ring }) =>
      ring?.key === this.current ? ring.earlierKeys : [],
    );
    const mayBeLater = rings.some(({ keyId, ring }) => {
      if (keyId === this.current.id || this.revoked.has(keyId)) return false;
      if (before.some((text) => toKey(text).id === keyId)) return false;
      return !ring || ring.earlierKeys.includes(toText(this.current));
    });
    if (!mayBeLater) return rings.map(({ name }) => name);
    throw new UsageException(
      'The store has been used with a later secret than the first one of this process. ' +
        'Revoke with the newest secret first in the list.',
    );
  }
}
