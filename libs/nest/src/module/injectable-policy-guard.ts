import { PolicyGuard, UsageException, type PolicyContext, type Runtime } from '#core';

/** The application's guard exists only after discovery, so what is injected forwards to it. */
export function injectablePolicyGuard(runtime: Runtime): PolicyGuard {
  let guard: PolicyGuard | undefined;
  runtime.whenLoaded(({ policy }) => (guard = policy.guard));
  const forwarded = (name: keyof PolicyGuard) => ({
    get() {
      if (guard) return Reflect.get(guard, name);
      throw new UsageException(`PolicyGuard.${name} is known once the application has started.`);
    },
  });
  return Object.create(PolicyGuard.prototype, {
    decide: {
      value: async (context: PolicyContext) =>
        (await runtime.application()).policy.guard.decide(context),
    },
    version: forwarded('version'),
    readsAnswers: forwarded('readsAnswers'),
    readsHistory: forwarded('readsHistory'),
    readsResults: forwarded('readsResults'),
  });
}
