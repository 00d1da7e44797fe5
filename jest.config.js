import { availableParallelism } from 'node:os';

const shared = {
  testEnvironment: 'node',
  testEnvironmentOptions: { customExportConditions: ['toolgate-source', 'node', 'node-addons'] },
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1.ts'] },
  modulePathIgnorePatterns: [
    '<rootDir>/dist',
    '<rootDir>/apps/bench',
    '<rootDir>/test/packaging/apps',
  ],
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
};

/** Suites too slow or too dependent on outside things for `npm test`; each has its own script. */
const separate = [
  'crash',
  'controls',
  'events',
  'replay',
  'upgrade',
  'console',
  'cli',
  'chat',
  'corpus',
  'llama',
  'conformance',
  'orms',
  'transactions',
  'soak',
  'packaging',
  'live',
];

export default {
  testTimeout: 30_000,
  // Many tests wait on servers and child processes, so even two cores can take two workers.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  projects: [
    {
      ...shared,
      displayName: 'quick',
      testMatch: ['<rootDir>/{libs,apps,test}/**/*.spec.ts'],
      testPathIgnorePatterns: ['/node_modules/', ...separate.map((name) => `/test/${name}/`)],
    },
    ...separate.map((name) => ({
      ...shared,
      displayName: name,
      testMatch: [`<rootDir>/test/${name}/**/*.spec.ts`],
    })),
  ],
};
