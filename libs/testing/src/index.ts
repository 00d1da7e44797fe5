export type { Denial } from './activity.js';
export * from './evaluate-policy.js';
export * from './fake-model.js';
export type { PolicyQuestion } from './policy-question.js';
export * from './test-kit.js';
