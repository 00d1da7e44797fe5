import type { Store } from '../../contracts/store.js';
import type { Lineage } from '../../declare/lineage.js';
import type { CompiledOperation } from '../../declare/operation.js';
import { ConfigurationException } from '../../shared/errors/configuration-exception.js';
import type { ToolgateLogger } from '../../shared/logger.js';
import { Diagnostics } from '../diagnostics.js';
import type { Registry } from '../registry.js';
import { ANY_PERMISSION, NameBook, type Kind, type Traits } from './name-book.js';
import { namedOperation, namedTool, type Named } from './named.js';
import { surveyRuns, type Survey } from './survey.js';

const AT_STAKE: Record<Kind, { likeness: string; state: string }> = {
  tool: {
    likeness: 'had the same permission',
    state: 'effect keys, limits, recent writes and waiting calls',
  },
  operation: {
    likeness: 'could make the same writes',
    state: 'idempotency keys and unfinished runs',
  },
};

const namesOf = ({ name, formerNames = [] }: Named) => [...formerNames, name];
const isKept = ({ traits, formerNames }: Named) =>
  traits !== undefined || Boolean(formerNames?.length);

/** Settles what each tool and operation is stored as, and refuses what may be an undeclared rename. */
export class Renames {
  private readonly book: NameBook;
  private readonly admitted = new WeakSet<Lineage>();
  /** So that the store is not read again for each call of an operation that is refused. */
  private readonly surveys = new WeakMap<Lineage, Survey>();
  private turn: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly store: Store,
    private readonly registry: Registry,
    private readonly logger: ToolgateLogger,
  ) {
    this.book = new NameBook(store);
  }

  /** Throws a `ConfigurationException` if starting could reset a guard. */
  static async open(store: Store, registry: Registry, logger: ToolgateLogger): Promise<Renames> {
    const renames = new Renames(store, registry, logger);
    await renames.book.read();
    await renames.settle(renames.declared('tool'));
    const operations = [...registry.operations.values()];
    await renames.settle(operations.map(namedOperation));
    for (const operation of operations) renames.admitted.add(operation.lineage);
    return renames;
  }

  /** Does the same for an operation that was added after start-up. One that is refused is asked about again. */
  async admit(operation: CompiledOperation): Promise<void> {
    if (this.admitted.has(operation.lineage)) return;
    const admitting = this.turn.then(async () => {
      if (this.admitted.has(operation.lineage)) return;
      const named = namedOperation(operation);
      if (!this.isEntered(named)) await this.book.read();
      await this.settle([named]);
      this.admitted.add(operation.lineage);
    });
    this.turn = admitting.catch(() => undefined);
    await admitting;
  }

  /** Every name that the store has known a tool or an operation by, given any one of them. */
  allNames(kind: Kind, name: string): string[] {
    const storedAs = this.book.storedAs(kind, name);
    return storedAs === undefined ? [name] : this.book.namesOf(kind, storedAs);
  }

  /** Admits the operations that nobody has called yet, and logs those that it must refuse. */
  async admitLate(): Promise<void> {
    for (const operation of this.registry.operations.values()) {
      await this.admit(operation).catch((error: unknown) => {
        if (!(error instanceof ConfigurationException)) throw error;
        this.logger.error(error.message);
      });
    }
  }

  private async settle(all: readonly Named[]): Promise<void> {
    const { book } = this;
    let surveying: Promise<Survey> | undefined;
    const survey = () => (surveying ??= surveyRuns(this.store));
    if (!book.isSurveyed && all.some(isKept)) await this.enterEarlierNames(await survey());

    const diagnostics = new Diagnostics();
    this.findClashes(all, diagnostics);
    for (const named of all) await this.findUndeclared(named, survey, diagnostics);
    diagnostics.finish(this.logger);

    for (const named of all.filter(isKept))
      await book.enter(named.kind, namesOf(named), this.storedAs(named), named.traits);
    await book.readBack();
    // Another replica may have entered one of the names in the meantime.
    this.findClashes(all, diagnostics);
    diagnostics.finish(this.logger);

    for (const named of all) {
      const storedAs = this.storedAs(named);
      const otherNames = book.namesOf(named.kind, storedAs).filter((name) => name !== named.name);
      Object.assign(named.lineage, { storedAs, otherNames });
    }
  }

  /** Toolgate 0.1 kept no book, and stored everything under the name that it had at the time. */
  private async enterEarlierNames(survey: Survey): Promise<void> {
    for (const kind of ['tool', 'operation'] as const) {
      for (const [name, { traits }] of survey[kind]) {
        const isDeclared = kind === 'tool' && this.registry.tools.has(name);
        if (traits.size > 0) await this.book.enter(kind, [name], name, [...traits]);
        else if (isDeclared) await this.book.enter(kind, [name], name);
      }
    }
    await this.book.markSurveyed();
    await this.book.readBack();
    if (survey.isWhole) return;
    this.logger.warn(
      'The names of tools and operations were read from a sample of the stored runs. If this deploy renames one that is seldom used, see that it has formerNames.',
    );
  }

  /** State can be kept under one name only, and for one owner. */
  private findClashes(all: readonly Named[], diagnostics: Diagnostics): void {
    const [first] = all;
    if (!first) return;
    const claims = new Map<string, Set<string>>();
    const claimed = (named: Named) => [...namesOf(named), this.storedAs(named)];
    for (const named of this.declared(first.kind))
      for (const name of claimed(named))
        claims.set(name, (claims.get(name) ?? new Set()).add(named.name));

    for (const named of all) {
      const { kind, name, where } = named;
      const known = namesOf(named).filter((each) => this.book.storedAs(kind, each));
      if (new Set(known.map((each) => this.book.storedAs(kind, each))).size > 1) {
        diagnostics.problem(
          where,
          `The store has known ${quoted(known, ' and ')} as separate ${kind}s, and their ${AT_STAKE[kind].state} cannot be merged.`,
          known.includes(name)
            ? 'Remove the other names from formerNames.'
            : 'Keep only the latest of them in formerNames.',
        );
      }
      const rival = claimed(named)
        .flatMap((each) => [...(claims.get(each) ?? [])])
        .find((each) => each !== name);
      if (rival !== undefined) {
        diagnostics.problem(
          where,
          `It shares a present or former name with the ${kind} "${rival}", so they would share ${AT_STAKE[kind].state}.`,
          `Give the new one a name that no ${kind} has had, and list each former name only once.`,
        );
      }
    }
  }

  /** Looks for something that has gone, and that a newcomer may be under another name. */
  private async findUndeclared(
    named: Named,
    survey: () => Promise<Survey>,
    diagnostics: Diagnostics,
  ): Promise<void> {
    const { book } = this;
    const { kind, traits, formerNames } = named;
    // A former name that the store has never known may be misspelt, so it settles nothing.
    const isKnown = namesOf(named).some((name) => book.storedAs(kind, name));
    if (!traits || isKnown || formerNames?.length === 0) return;

    const present = new Set(this.declared(kind).map((each) => this.storedAs(each)));
    const gone = book
      .sightings(kind)
      .filter((seen) => !present.has(seen.storedAs) && this.areAlike(kind, traits, seen.traits))
      .flatMap(({ storedAs }) => book.namesOf(kind, storedAs));
    if (gone.length === 0) return;

    const found = this.surveys.get(named.lineage) ?? (await survey());
    const { isWhole, [kind]: uses } = found;
    const since = this.store.now() - named.remembersMs;
    const live = [...new Set(gone)].filter((name) => {
      const { isInOpenRun, lastGuardedAt } = uses.get(name) ?? {};
      return !isWhole || isInOpenRun || (lastGuardedAt !== undefined && lastGuardedAt > since);
    });
    if (live.length === 0) return;
    this.surveys.set(named.lineage, found);
    const { likeness, state } = AT_STAKE[kind];
    diagnostics.problem(
      named.where,
      `The ${kind} "${named.name}" is new to the store, while ${quoted(live, ' or ')}, which ${likeness}, has gone. If this is a rename, its ${state} would be lost.`,
      `If it was renamed, give it formerNames: ['${live[0]}']. If it is new, or the other belongs to another application, give it formerNames: [].`,
    );
  }

  private areAlike(kind: Kind, own: Traits, seen: Traits): boolean {
    if (kind === 'operation')
      return seen.some((tool) => own.includes(this.book.storedAs('tool', tool) ?? tool));
    return [...own, ...seen].includes(ANY_PERMISSION) || seen.some((each) => own.includes(each));
  }

  private storedAs(named: Named): string {
    const { kind, name, formerNames = [] } = named;
    const known = namesOf(named).flatMap((each) => this.book.storedAs(kind, each) ?? []);
    // A replica that keeps no book may still be running under the former name.
    return known.at(-1) ?? formerNames[0] ?? name;
  }

  private isEntered(named: Named): boolean {
    return (
      !isKept(named) ||
      this.book.has(named.kind, namesOf(named), this.storedAs(named), named.traits)
    );
  }

  private declared(kind: Kind): Named[] {
    const { tools, operations, settings } = this.registry;
    return kind === 'tool'
      ? [...tools.values()].map((tool) => namedTool(tool, settings))
      : [...operations.values()].map(namedOperation);
  }
}

function quoted(names: readonly string[], joiner: string): string {
  return names.map((name) => `"${name}"`).join(joiner);
}
