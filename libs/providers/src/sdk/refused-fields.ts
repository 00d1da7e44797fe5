import type { ModelOutput, ModelRequest } from '#core';
import type { WireApi } from '../wire/wire-api.js';

const UNKNOWN_FIELD =
  /unknown|unrecogni[sz]ed|unsupported|unavailable|not (be )?support|not permitted|not allowed|must be|extra_forbidden/i;

/** The field that holds an answer's schema. A refusal of it may be about that one schema alone. */
const FORMAT = 'format';

const NONE: readonly string[] = [];

/** The optional fields that an error's text blames. */
export function blamedFields(api: WireApi, text: string): string[] {
  const unknown = UNKNOWN_FIELD.test(text);
  return Object.entries(api.optionalFields).flatMap(([name, named]) =>
    (unknown || name === FORMAT) && named.test(text) ? name : [],
  );
}

/** The optional fields that one server has refused: the format for a schema, others for a model. */
export class RefusedFields {
  readonly #byModel = new Map<string, readonly string[]>();
  readonly #modelsBySchema = new WeakMap<ModelOutput['schema'], Set<string>>();

  of({ model, output }: ModelRequest): readonly string[] {
    const fields = this.#byModel.get(model) ?? NONE;
    return output && this.#modelsBySchema.get(output.schema)?.has(model)
      ? [...fields, FORMAT]
      : fields;
  }

  /** Notes, and logs once, that the request went through when it left this field out. */
  add(request: ModelRequest, field: string): void {
    const { model, output, logger } = request;
    if (this.of(request).includes(field)) return;
    if (field !== FORMAT) {
      this.#byModel.set(model, [...(this.#byModel.get(model) ?? NONE), field]);
      logger?.warn(`The server of model "${model}" refused ${field}, which is now left out.`);
    } else if (output) {
      const models = this.#modelsBySchema.get(output.schema) ?? new Set();
      this.#modelsBySchema.set(output.schema, models.add(model));
      logger?.warn(
        `The server of model "${model}" refused the schema "${output.name}" as an output format. ` +
          'That schema now goes in the prompt, and answers are still validated.',
      );
    }
  }
}
