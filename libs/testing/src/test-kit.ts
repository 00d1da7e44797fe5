import { AssertionError } from 'node:assert';
import { UsageException, type EvidenceRecord, type GateDecision, type SharedOptions } from '#core';
import { Toolgate } from '#standalone';
import { createToolgate, type ToolgateOptions } from '#standalone/create';
import {
  askedToConfirmIn,
  denialsIn,
  describeActivity,
  exposedIn,
  ranIn,
  suspendedIn,
  type Denial,
} from './activity.js';
import { FakeModel } from './fake-model.js';
import { askPolicy, type PolicyQuestion } from './policy-question.js';
import { testOptions } from './test-options.js';

/** `ToolgateModule`'s token, named again here since importing it would load Nest. */
const OPTIONS_OVERRIDE = Symbol.for('toolgate.optionsOverride');

/** Denials that come of a mistake. A test of a rule must not pass because the rule crashed. */
const ACCIDENTS = new Set([
  'input-invalid',
  'key-invalid',
  'tool-hook-failed',
  'policy-error',
  'policy-timeout',
  'policy-invalid-decision',
]);

/** Options that replace the application's, and the kit's own, in a test. */
export type TestOverrides = Partial<Omit<SharedOptions, 'store'>>;

/** A Nest dynamic module, described without Nest's types so that the kit works without Nest. */
export interface TestKitModule {
  module: new () => object;
}

/**
 * Runs an application with its real tools and policy against a scripted model and a throwaway
 * store, and tells what happened from the evidence.
 */
export class TestKit {
  /** Serves every provider that the application has. */
  readonly model = new FakeModel();

  #evidence: EvidenceRecord[] = [];
  #toolgate?: Toolgate;
  readonly #overrides: TestOverrides;

  constructor(overrides: TestOverrides = {}) {
    this.#overrides = overrides;
  }

  /** For Nest: `Test.createTestingModule({ imports: [AppModule, kit.module] })`. */
  readonly module: TestKitModule = this.#nestModule();

  /** Without Nest: `createToolgate`, given the application's real options. */
  async createToolgate(options: ToolgateOptions): Promise<Toolgate> {
    return (this.#toolgate = await createToolgate(this.#optionsFor(options)));
  }

  /** The evidence of every run so far. */
  get evidence(): readonly EvidenceRecord[] {
    this.#installed();
    return [...this.#evidence];
  }

  /** The tools that the model was shown in the latest run. */
  get exposed(): readonly string[] {
    return exposedIn(this.evidence) ?? [];
  }

  /** The tool of each call that was started, in order. Retries of a call are not listed again. */
  get ran(): readonly string[] {
    return ranIn(this.evidence);
  }

  /** The tool of each call that asked for approval, in order, whatever became of it. */
  get suspended(): readonly string[] {
    return suspendedIn(this.evidence);
  }

  /** The tool of each call that asked its requester to confirm, in order, repeats included. */
  get askedToConfirm(): readonly string[] {
    return askedToConfirmIn(this.evidence);
  }

  /** Every refusal, tools that were hidden from the model included. */
  get denials(): readonly Denial[] {
    return denialsIn(this.evidence);
  }

  /** Throws unless the latest run showed the model exactly these tools, in any order. */
  assertExposed(tools: readonly string[]): void {
    const exposed = exposedIn(this.evidence)?.toSorted();
    this.#assertList('be exposed', exposed, tools, 'in any order');
  }

  /** Throws unless exactly these calls were started, in this order. `[]` means that none was. */
  assertRan(tools: readonly string[]): void {
    this.#assertList('run', this.ran, tools);
  }

  /** Throws unless exactly these calls asked for approval, in this order. */
  assertSuspended(tools: readonly string[]): void {
    this.#assertList('ask for approval', this.suspended, tools);
  }

  /** Throws unless exactly these calls asked their requester to confirm, in this order. */
  assertAskedToConfirm(tools: readonly string[]): void {
    this.#assertList('ask for confirmation', this.askedToConfirm, tools);
  }

  /**
   * Throws unless the tool was hidden, or a call or result of it was refused. Invalid input and a
   * policy that failed count only if `reasonCode` names them.
   */
  assertDenied(tool: string, reasonCode?: string): void {
    const codes = this.denials
      .filter((each) => each.toolName === tool)
      .map((each) => each.reasonCode);
    if (codes.some((code) => (reasonCode ? code === reasonCode : !ACCIDENTS.has(code)))) return;
    const how = reasonCode ? ` with ${reasonCode}` : codes[0] ? `, and not for ${codes[0]}` : '';
    this.#fail(`Expected ${tool} to be denied${how}.`);
  }

  /** Asks the application's policy and rules one question. No model is called and no tool runs. */
  async evaluatePolicy(question: PolicyQuestion): Promise<GateDecision> {
    return askPolicy(await this.#installed().runtime.application(), question);
  }

  /** Forgets what happened, and the model's script. Stored runs, approvals and limits stay. */
  reset(): void {
    this.#evidence = [];
    this.model.reset();
  }

  #optionsFor<Options extends SharedOptions>(options: Options): Options {
    const record = (records: EvidenceRecord[]) => this.#evidence.push(...records);
    return { ...testOptions(options, this.model, record), ...this.#overrides };
  }

  #nestModule() {
    const override = (options: SharedOptions) => this.#optionsFor(options);
    const attach = (toolgate: Toolgate) => {
      this.#toolgate = toolgate;
      return this;
    };
    return {
      module: class ToolgateTestModule {},
      global: true,
      providers: [
        { provide: OPTIONS_OVERRIDE, useValue: override },
        { provide: TestKit, inject: [Toolgate], useFactory: attach },
      ],
      exports: [OPTIONS_OVERRIDE, TestKit],
    };
  }

  /** A kit that watches nothing would pass every check that nothing ran. */
  #installed(): Toolgate {
    if (this.#toolgate) return this.#toolgate;
    throw new UsageException(
      'This TestKit is in no application. Add kit.module to the imports of the testing module, ' +
        'or call kit.createToolgate(options).',
    );
  }

  #assertList(
    verb: string,
    actual: readonly string[] | undefined,
    tools: readonly string[],
    order?: 'in any order',
  ): void {
    if (typeof tools === 'string') throw new UsageException(`Pass a list: ['${String(tools)}'].`);
    const expected = order ? tools.toSorted() : tools;
    if (JSON.stringify(actual) === JSON.stringify(expected)) return;
    const subject = tools.length > 0 ? `exactly ${tools.join(', ')}` : 'no tool';
    this.#fail(`Expected ${subject} to ${verb}.`);
  }

  #fail(expectation: string): never {
    throw new AssertionError({ message: `${expectation}\n${describeActivity(this.#evidence)}` });
  }
}
