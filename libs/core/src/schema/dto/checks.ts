import { getMetadataStorage, type ValidationArguments } from 'class-validator';
import type { MaybePromise } from '../../shared/types.js';
import { isBuiltIn, isInline, type Validation } from './rules.js';

type Constraint = ReturnType<
  ReturnType<typeof getMetadataStorage>['getTargetValidatorConstraints']
>[number];

/**
 * One validator on one field. It is called directly, since class-validator's executor searches
 * the metadata of every class in the process for each object that it checks.
 */
export class Check {
  readonly isBuiltIn: boolean;
  private cached: Constraint['instance'] | undefined;

  constructor(
    readonly validation: Validation,
    private readonly constraint: Constraint,
  ) {
    this.isBuiltIn = isBuiltIn(validation);
  }

  static allOf(validation: Validation): Check[] {
    return getMetadataStorage()
      .getTargetValidatorConstraints(validation.constraintCls)
      .map((constraint) => new Check(validation, constraint));
  }

  /** A constraint class comes from the application's container each time, as it may be scoped. */
  private get validator(): Constraint['instance'] {
    if (!isInline(this.validation.constraintCls)) return this.constraint.instance;
    return (this.cached ??= new (
      this.validation.constraintCls as new () => Constraint['instance']
    )());
  }

  passes(object: object, value: unknown): MaybePromise<boolean> {
    const { each, validateIf } = this.validation;
    if (validateIf && !validateIf(object, value)) return true;
    const args = this.argumentsFor(object, value);
    const isCollection = Array.isArray(value) || value instanceof Set || value instanceof Map;
    if (!each || !isCollection) return this.call(value, args);
    const results = Array.from(value.values(), (item) => this.call(item, args));
    if (results.every((result) => typeof result === 'boolean')) return results.every(Boolean);
    return Promise.all(results.map(async (result) => result)).then((all) => all.every(Boolean));
  }

  /** The application's message, or else the validator's. */
  message(object: object, value: unknown): string {
    const { message } = this.validation;
    const args = this.argumentsFor(object, value);
    const own = typeof message === 'function' ? message(args) : message;
    return own ? fillIn(own, args) : this.defaultMessage(object, value);
  }

  defaultMessage(object: object, value: unknown): string {
    const args = this.argumentsFor(object, value);
    const template = this.validator.defaultMessage?.(args);
    return template ? fillIn(template, args) : `must pass the ${this.constraint.name} check`;
  }

  private call(value: unknown, args: ValidationArguments): MaybePromise<boolean> {
    let result: unknown;
    try {
      result = this.validator.validate(value, args);
    } catch (error) {
      // Some built-in validators throw on odd input, as maxDecimalPlaces does on 1e-7.
      if (this.isBuiltIn) return false;
      throw error;
    }
    if (typeof (result as Partial<Promise<unknown>> | undefined)?.then !== 'function') {
      return Boolean(result);
    }
    return observed(Promise.resolve(result).then(Boolean));
  }

  private argumentsFor(object: object, value: unknown): ValidationArguments {
    const { propertyName: property, constraints } = this.validation;
    return { targetName: object.constructor.name, property, object, value, constraints };
  }
}

/** The field's path comes before the message, so a leading `$property` is left out. */
function fillIn(template: string, args: ValidationArguments): string {
  return template
    .replace(/^\$property /, '')
    .replaceAll(
      /\$(property|target|value|constraint(\d+))/g,
      (_, token: string, index?: string) => {
        if (token === 'property') return args.property;
        if (token === 'target') return args.targetName;
        const shown: unknown = index ? args.constraints?.[Number(index) - 1] : args.value;
        if (index) return Array.isArray(shown) ? shown.join(', ') : String(shown);
        return typeof shown === 'string' ? shown : JSON.stringify(shown);
      },
    );
}

/** If a later validator throws, nothing awaits this promise; its rejection must not end the process. */
export function observed<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}
