import type { Store } from '../../contracts/store.js';
import { fingerprint } from '../../shared/values/canonical.js';

export type Kind = 'tool' | 'operation';

/** What a tool or an operation is recognised by under another name: its permission, or its writes. */
export type Traits = readonly string[];

/** The trait of a tool whose permission is not known. It matches any. */
export const ANY_PERMISSION = '*';

const SURVEYED = 'names';
const namePrefix = (kind: Kind) => `names.${kind}.`;
const traitsPrefix = (kind: Kind) => `traits.${kind}.`;

/**
 * Every name that a store has known, kept in its settings. A setting never changes and the first
 * writer wins, so all replicas agree on what a name is stored as, whichever way they were deployed.
 */
export class NameBook {
  private settings = new Map<string, string>();
  private isStale = false;

  constructor(private readonly store: Store) {}

  /** Whether the names in runs from before there was a book have been entered. */
  get isSurveyed(): boolean {
    return this.settings.has(SURVEYED);
  }

  storedAs(kind: Kind, name: string): string | undefined {
    return this.settings.get(namePrefix(kind) + name);
  }

  namesOf(kind: Kind, storedAs: string): string[] {
    return this.under(namePrefix(kind)).flatMap(([name, value]) =>
      value === storedAs ? name : [],
    );
  }

  /** Each set of traits that any name has had. */
  sightings(kind: Kind): { storedAs: string; traits: Traits }[] {
    return this.under(traitsPrefix(kind)).map(([, value]) => JSON.parse(value));
  }

  has(kind: Kind, names: readonly string[], storedAs: string, traits?: Traits): boolean {
    return entries(kind, names, storedAs, traits).every(([name]) => this.settings.has(name));
  }

  /** Another replica may get there first, so `readBack` before relying on it. */
  async enter(
    kind: Kind,
    names: readonly string[],
    storedAs: string,
    traits?: Traits,
  ): Promise<void> {
    for (const [name, value] of entries(kind, names, storedAs, traits)) await this.add(name, value);
  }

  markSurveyed(): Promise<void> {
    return this.add(SURVEYED, 'surveyed');
  }

  async read(): Promise<void> {
    this.isStale = false;
    this.settings = await this.store.readSettings();
  }

  async readBack(): Promise<void> {
    if (this.isStale) await this.read();
  }

  private async add(name: string, value: string): Promise<void> {
    if (this.settings.has(name)) return;
    await this.store.addSetting(name, value);
    this.isStale = true;
  }

  private under(prefix: string): [string, string][] {
    return [...this.settings]
      .filter(([name]) => name.startsWith(prefix))
      .map(([name, value]) => [name.slice(prefix.length), value]);
  }
}

function entries(
  kind: Kind,
  names: readonly string[],
  storedAs: string,
  traits?: Traits,
): [string, string][] {
  const named = names.map((name): [string, string] => [namePrefix(kind) + name, storedAs]);
  if (!traits) return named;
  const sighting = { storedAs, traits: traits.toSorted() };
  return [...named, [traitsPrefix(kind) + fingerprint(sighting), JSON.stringify(sighting)]];
}
