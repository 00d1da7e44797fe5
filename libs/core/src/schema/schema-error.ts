/** One reason why a type cannot be compiled, and the fix. */
export interface SchemaProblem {
  readonly problem: string;
  readonly remedy: string;
}

/** An input or answer type cannot be compiled. It lists every problem found. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';

  constructor(
    readonly problems: readonly SchemaProblem[],
    options?: ErrorOptions,
  ) {
    super(problems.map(({ problem, remedy }) => `${problem} ${remedy}`).join('\n'), options);
  }
}
