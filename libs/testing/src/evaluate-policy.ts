import type { GateDecision } from '#core';
import type { ToolgateOptions } from '#standalone/create';
import type { PolicyQuestion } from './policy-question.js';
import { TestKit } from './test-kit.js';

/** Asks a policy and its rules one question, with no model and no application. No tool runs. */
export async function evaluatePolicy(
  options: ToolgateOptions,
  question: PolicyQuestion,
): Promise<GateDecision> {
  const kit = new TestKit();
  const toolgate = await kit.createToolgate(options);
  try {
    return await kit.evaluatePolicy(question);
  } finally {
    await toolgate.close();
  }
}
