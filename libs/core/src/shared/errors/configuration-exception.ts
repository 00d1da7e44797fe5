import { ToolgateException } from './toolgate-exception.js';

/** One thing that is wrong with an application's set-up. */
export interface ConfigurationProblem {
  /** The class and method, or the option. */
  readonly where: string;
  readonly problem: string;
  readonly remedy: string;
}

/** The application is set up wrongly. It lists every problem found. */
export class ConfigurationException extends ToolgateException {
  static override readonly kind = 'ConfigurationException';

  constructor(
    readonly problems: readonly ConfigurationProblem[],
    options?: ErrorOptions,
  ) {
    const lines = problems.map(({ where, problem, remedy }) => `- ${where}: ${problem} ${remedy}`);
    super(['Toolgate is not set up correctly:', ...lines].join('\n'), options);
  }
}
