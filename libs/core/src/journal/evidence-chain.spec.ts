import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { chainFacts, checkedChain, EMPTY_HEAD, evidenceLines } from './evidence-chain.js';

const CREATED_AT = 1_800_000_000_999;
const row = (text) => ({
  id: 'run',
  operation: text,
  principalId: text,
  tenantId: null,
  createdAt: CREATED_AT,
  evidenceCount: 0,
  evidenceHead: EMPTY_HEAD,
});

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.constantFrom('allowed', 'intent', '\t#', '\n0\t#', '"', '\u2028', '\ud800', '$&'),
);
const fact = fc.record(
  {
    family: fc.constantFrom('run', 'approval', 'network.egress'),
    event: text,
    reasonCode: text,
    call: fc.nat(),
    exposed: fc.array(text),
    repeatOf: text,
  },
  { requiredKeys: ['family'] },
);
const timed = fc.record({ at: fc.integer().map((ms) => CREATED_AT + ms), fact });
const commits = fc.array(fc.tuple(text, fc.array(timed, { maxLength: 4 })), { maxLength: 4 });

test('what is stored gives back every record, whatever text it holds', () => {
  const property = fc.property(text, commits, (name, made) => {
    let [run, stored] = [row(name), ''];
    for (const [policyVersion, facts] of made) {
      const { evidence, head } = chainFacts(run, policyVersion, facts);
      run = { ...run, evidenceHead: head, evidenceCount: run.evidenceCount + facts.length };
      stored += evidence;
    }
    const expected = made
      .flatMap(([policyVersion, facts]) => facts.map((each) => ({ ...each, policyVersion })))
      .map((each, index) => ({
        workflowRunId: 'run',
        sequence: index + 1,
        time: new Date(each.at).toISOString(),
        operationName: name,
        principalId: name,
        tenantId: null,
        policyVersion: each.policyVersion,
        ...each.fact,
        hash: expect.any(String),
      }));
    expect(checkedChain(run, stored)).toEqual(expected);
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});

test('what has been stored keeps its meaning', () => {
  const stored = '"v1"\n1\t#\t*\t.\t2\tD"pay"\tA\tP"d"\t"repeatOf":"r"\n';
  expect(JSON.parse(evidenceLines(row('op'), stored)[0])).toMatchObject({
    time: '2027-01-15T08:00:01.000Z',
    policyVersion: 'v1',
    family: 'tool.permission',
    enforcementPoint: 'BEFORE_TOOL_EXECUTION',
    decision: 'ALLOW',
    reasonCode: 'allowed',
    toolName: 'pay',
    risk: 'CRITICAL',
    resultDigest: 'd',
    repeatOf: 'r',
  });
});
