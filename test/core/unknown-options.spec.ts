import { describe, expect, test } from '@jest/globals';
import { AiService, AiTool, ask, Operation, runAs } from 'toolgate/standalone';
import { ann, AUTO, desk, failure } from '../support/desk.js';

const LIMIT = { name: 'daily', per: 'principal', windowMs: 1000, max: 1 };
const problemsOf = async (options) => (await failure(desk(options))).problems;
const unknown = (where, path, remedy) => ({
  where,
  problem: `There is no option "${path}".`,
  remedy,
});
const meant = (name) => `Did you mean "${name}"?`;

describe('an unknown option stops start-up', () => {
  test.each([
    ['limit', meant('limits'), { limit: [LIMIT] }],
    ['limit', meant('limits'), { limit: undefined }],
    ['colour', 'Remove it.', { colour: 'red' }],
    ['constructor', 'Remove it.', { constructor: Object }],
    ['permission', 'Move it into security: { … }.', { permission: 'payment.refund' }],
    ['approval', 'Move it into security: { … }.', { security: AUTO, approval: 'HUMAN_REQUIRED' }],
    ['security.aproval', meant('approval'), { security: { ...AUTO, aproval: 'HUMAN_REQUIRED' } }],
    ['security.limits', 'Move it out of security.', { security: { ...AUTO, limits: [LIMIT] } }],
    ['limits[0].ammount', meant('amount'), { limits: [{ ...LIMIT, ammount: () => 5 }] }],
    ['limits[0].beyond.qorum', meant('quorum'), { limits: [{ ...LIMIT, beyond: { qorum: 2 } }] }],
  ])('%s on a tool', async (path, remedy, refund) => {
    expect(await problemsOf({ refund })).toContainEqual(
      unknown('defineTool("refund")', path, remedy),
    );
  });

  test.each([
    ['rule', meant('rules'), { rule: [] }],
    ['maxSteps', 'Move it into bounds: { … }.', { maxSteps: 3 }],
    ['principal', expect.stringContaining('runAs()'), { principal: () => ann }],
    ['rules[0].tools', meant('tool'), { rules: [{ tools: ['refund'], decide() {} }] }],
    ['bounds.maxStep', meant('maxSteps'), { bounds: { maxStep: 3 } }],
    ['retry.attempts', meant('maxAttempts'), { retry: { attempts: 1 } }],
    ['recovery.interval', meant('intervalMs'), { recovery: { interval: 5 } }],
    ['evidence.signinKey', meant('signingKey'), { evidence: { signinKey: 'k' } }],
    ['models.a.fallback', meant('fallbacks'), { models: { a: { model: 'm', fallback: ['n'] } } }],
    [
      'models.a.fallbacks[1].prices.cachedRead',
      meant('cacheRead'),
      {
        models: { a: { model: 'm', fallbacks: ['n', { model: 'o', prices: { cachedRead: 1 } }] } },
      },
    ],
  ])('%s in the options', async (path, remedy, options) => {
    expect(await problemsOf(options)).toEqual([unknown('options', path, remedy)]);
  });

  test("on a server's tool", async () => {
    const options = { description: 'Pays', limit: [LIMIT] };
    const remote = { load: async () => [{ name: 'pay', where: 'remote', options }] };
    expect(await problemsOf({ mcpServers: { remote } })).toEqual([
      unknown('remote', 'limit', meant('limits')),
    ]);
  });

  test('on an operation', async () => {
    expect(await problemsOf({ operation: { maxStep: 1 } })).toEqual([
      unknown('operation("resolve")', 'maxStep', meant('maxSteps')),
    ]);
  });

  test('on a decorated tool', async () => {
    class Tools {
      @AiTool({ description: 'Pays', security: AUTO, idempotant: true })
      pay() {}
    }
    expect(await problemsOf({ tools: [new Tools()] })).toEqual([
      unknown('Tools.pay', 'security', expect.stringContaining('beside description')),
      unknown('Tools.pay', 'idempotant', meant('idempotent')),
    ]);
  });

  test('on a service and its operations, each once', async () => {
    @AiService({ sytem: 'Be brief.', model: 'm' })
    class Assistant {
      @Operation({ model: 'm', tool: ['refund'] })
      help() {
        return ask('Hi');
      }
    }
    const { toolgate } = await desk();
    expect((await failure((async () => toolgate.create(Assistant))())).problems).toEqual([
      unknown('Assistant', 'sytem', meant('system')),
      unknown('Assistant', 'model', 'Move it to each @Operation.'),
      unknown('Assistant.help', 'tool', meant('tools')),
    ]);
  });
});

test('an instance of a class may have fields of its own, but no misspelt option', async () => {
  class Rule {
    ledger = [];
    decide() {}
  }
  await desk({ rules: [new Rule()] });
  expect(await problemsOf({ rules: [Object.assign(new Rule(), { tools: ['refund'] })] })).toEqual([
    unknown('options', 'rules[0].tools', meant('tool')),
  ]);
});

test('names that the application chooses, and fallbacks in a circle, are left alone', async () => {
  const alias = { model: 'm', providerOptions: { anything: 1 }, fallbacks: [] };
  alias.fallbacks.push(alias);
  const { ask: help, model } = await desk({ models: { alias }, operation: { model: 'alias' } });
  model.says('Done');
  expect(await help({ attributes: { anything: 1 } })).toBe('Done');
});

test('an unknown option of a call is an error there, and no run starts', async () => {
  @AiService()
  class Assistant {
    @Operation({ model: 'm' })
    help(options): Promise<string> {
      return ask('Hi', options);
    }
    @Operation({ model: 'm' })
    stream(options) {
      return ask.stream('Hi', options);
    }
  }
  const { toolgate, resolve, model } = await desk();
  const assistant = toolgate.create(Assistant);
  const options = { idempotenceKey: 'k1' };
  const message = `There is no option "idempotenceKey". ${meant('idempotencyKey')}`;

  await expect(runAs(ann, () => resolve('Hi', options))).rejects.toThrow(message);
  await expect(runAs(ann, () => assistant.help(options))).rejects.toThrow(message);
  expect(() => resolve.stream('Hi', options)).toThrow(message);
  expect(() => assistant.stream(options)).toThrow(message);
  expect(model.requests).toEqual([]);
});
