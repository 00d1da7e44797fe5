import type { ValidateFunction } from 'ajv/dist/2020.js';
import type { JsonSchema, MaybePromise } from '../../shared/types.js';
import { envelop, inlineRoot, needsEnvelope } from '../json-schema/envelope.js';
import { nestingWarnings } from '../json-schema/nesting.js';
import { isRecord } from '../json-schema/nodes.js';
import { Shapes } from '../json-schema/shapes.js';
import { compileValidator } from '../json-schema/validator.js';
import type { Parsed, ParseLimits, Schema } from '../schema.js';
import { withOmittedFields } from '../generated-values.js';
import type { Checked, Issue, Source, Use } from '../source.js';
import { Diagnosis } from './diagnose.js';
import { extractAnswer } from './extract-answer.js';
import { problemText } from './problem-text.js';
import { readJson, type Read } from './read-json.js';
import { Repair } from './repair.js';

/** Ajv gathers errors in quadratic time, so longer text gets its first problem only. */
const FULLY_EXPLAINED_LENGTH = 16_384;

/** Validation recurses, so this bounds any configured depth well inside the stack. */
const DEEPEST = 256;

const ENVELOPE_FIELDS = { input: 'input', answer: 'value' };

/** Parses model-written text against one source. Validators are compiled at first use. */
export class CompiledSchema implements Schema {
  readonly jsonSchema: JsonSchema;
  readonly valueSchema: JsonSchema;
  readonly warnings: readonly string[];
  /** The field that holds the value, when the value cannot be the root. */
  private readonly envelopeField: string | undefined;
  private readonly shapes: Shapes;
  private readonly diagnoses = new Map<boolean, Diagnosis>();
  private validate: ValidateFunction | undefined;

  constructor(
    private readonly source: Source,
    private readonly use: Use,
  ) {
    const schema = inlineRoot(source.schema);
    this.valueSchema = schema;
    this.envelopeField = needsEnvelope(schema) ? ENVELOPE_FIELDS[use] : undefined;
    this.jsonSchema = this.envelopeField ? envelop(schema, this.envelopeField) : schema;
    this.warnings = use === 'input' ? nestingWarnings(schema) : [];
    this.shapes = new Shapes(this.jsonSchema);
  }

  parse(text: string, given: ParseLimits): MaybePromise<Parsed> {
    const limits = given.maxDepth > DEEPEST ? { ...given, maxDepth: DEEPEST } : given;
    const fitted = this.fit(text, limits);
    if ('issues' in fitted) return this.toParsed(fitted);
    const field = this.envelopeField;
    const finished = this.source.finish(
      field && isRecord(fitted.value) ? fitted.value[field] : fitted.value,
    );
    const prefix = field ? [field] : [];
    return 'value' in finished || 'issues' in finished
      ? this.toParsed(finished, prefix)
      : finished.then((checked) => this.toParsed(checked, prefix));
  }

  asSent(text: string, limits: ParseLimits): unknown {
    const fitted = this.fit(text, limits);
    if ('issues' in fitted) return undefined;
    const sent = withOmittedFields(fitted.value, this.shapes.of(this.jsonSchema), this.shapes);
    return this.envelopeField && isRecord(sent) ? sent[this.envelopeField] : sent;
  }

  /** The text as a value that fits the advertised schema. */
  private fit(text: string, limits: ParseLimits): Checked {
    if (text.length > limits.maxBytes || Buffer.byteLength(text) > limits.maxBytes) {
      return { issues: [{ path: [], message: `is larger than ${limits.maxBytes} bytes` }] };
    }
    const read = this.read(text, limits);
    if ('issue' in read) return { issues: [read.issue] };

    const explainsAll = text.length <= FULLY_EXPLAINED_LENGTH;
    const field = this.envelopeField;
    if (!field) return this.check(read.value, limits, explainsAll);

    const bare = () => this.check({ [field]: read.value }, limits, explainsAll);
    if (!isRecord(read.value) || !Object.hasOwn(read.value, field)) return bare();
    // The advertised reading wins. The value may also be bare, with a field of the same name.
    const enveloped = this.check(JSON.parse(JSON.stringify(read.value)), limits, explainsAll);
    if ('value' in enveloped) return enveloped;
    const otherwise = bare();
    return 'value' in otherwise ? otherwise : enveloped;
  }

  private read(text: string, limits: ParseLimits): Read {
    if (this.use === 'input') return readJson(text.trim() || '{}', limits);
    const read = readJson(text, limits);
    return 'issue' in read && read.malformed ? readJson(extractAnswer(text), limits) : read;
  }

  private check(given: unknown, limits: ParseLimits, explainsAll: boolean): Checked {
    this.validate ??= compileValidator(this.jsonSchema);
    if (this.validate(given)) return { value: given };

    const repair = new Repair(this.shapes, limits);
    const value = repair.apply(given, this.shapes.of(this.jsonSchema), []);
    if (repair.issue) return { issues: [repair.issue] };
    return this.validate(value) ? { value } : { issues: this.explain(value, explainsAll) };
  }

  private explain(value: unknown, allErrors: boolean): Issue[] {
    const diagnosis = this.diagnoses.get(allErrors) ?? new Diagnosis(this.shapes, allErrors);
    this.diagnoses.set(allErrors, diagnosis);
    return diagnosis.explain(value);
  }

  private toParsed(checked: Checked, prefix: readonly string[] = []): Parsed {
    if ('value' in checked) return { ok: true, value: checked.value };
    const issues = checked.issues.map((issue) => ({ ...issue, path: [...prefix, ...issue.path] }));
    return { ok: false, problem: problemText(issues, `The ${this.use}`) };
  }
}
