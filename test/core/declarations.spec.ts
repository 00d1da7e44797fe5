import { describe, expect, test } from '@jest/globals';
import { UseGuards } from '@nestjs/common';
import { IsString } from 'class-validator';
import { sqliteStore } from 'toolgate/sqlite';
import {
  AiService,
  AiTool,
  ask,
  ConfigurationException,
  createToolgate,
  defineTool,
  FunctionCall,
  FunctionParameter,
  FunctionRequest,
  Operation,
  PolicyConfiguration,
  ToolExecutionContext,
} from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { allowAll, AUTO, desk, failure, SECRET } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

class OrderInput {
  @IsString() orderId: string;
}

describe('classes without Nest', () => {
  @FunctionRequest()
  class City {
    @FunctionParameter({ description: 'The city' }) city: string;
  }
  @FunctionCall({ name: 'weather', description: 'Weather', sideEffectLevel: 'NONE' })
  class Weather {
    execute(@FunctionRequest() request: City, context: ToolExecutionContext) {
      return `${request.constructor.name} ${request.city} ${context.operationName}`;
    }
  }
  class BaseTools {
    prefix = 'order';
    @AiTool({ description: 'Find', sideEffectLevel: 'NONE' })
    find(context: ToolExecutionContext, input: OrderInput) {
      return `${this.prefix} ${input.orderId} ${context.attemptNumber}`;
    }
  }
  class Tools extends BaseTools {
    @AiTool({ description: 'Ping', sideEffectLevel: 'NONE' })
    ping() {
      return 'pong';
    }
  }

  @AiService({ system: 'Be brief.' })
  class Assistant {
    constructor(private readonly shop: string) {}

    @Operation({ model: 'm', prompt: 'Help.', tools: ['find', 'ping', 'weather'] })
    async help(question: string): Promise<string> {
      await Promise.resolve();
      return ask(`${this.shop}: ${question}`);
    }
    @Operation({ model: 'm' })
    async peeks(): Promise<string> {
      return (await ask('Hi')).trim();
    }
    @Operation({ model: 'm' })
    forgets(): Promise<string> {
      return Promise.resolve('Hi');
    }
  }

  const open = () =>
    desk({ tools: [new Tools(), new Weather()], policy: PolicyConfiguration.preview() });

  test('decorated tools and services work', async () => {
    const { toolgate, model } = await open();
    model
      .calls([
        { name: 'find', input: { orderId: 'o1' } },
        { name: 'ping', input: '' },
        { name: 'weather', input: { city: 'Oslo' } },
      ])
      .says('ok');
    expect(await toolgate.create(Assistant, 'Shop').help('Hi')).toBe('ok');
    expect(model.requests[0]).toMatchObject({
      system: 'Be brief.\n\nHelp.',
      messages: [{ text: 'Shop: Hi' }],
    });
    expect(model.lastResults.map((result) => result.content)).toEqual([
      'order o1 1',
      'pong',
      'City Oslo Assistant.help',
    ]);
  });

  test('misuse is loud', async () => {
    const { toolgate, model } = await open();
    const assistant = toolgate.create(Assistant, 'Shop');
    expect((await failure(assistant.peeks())).message).toMatch(/"trim" cannot be read/);
    expect((await failure(assistant.forgets())).message).toMatch(/Assistant.forgets must end in/);
    expect((await failure(new Assistant('Shop').help('Hi'))).message).toMatch(/not bound/);
    expect(model.requests).toEqual([]);
  });
});

describe('start-up', () => {
  const problemsOf = async (options) => {
    const error = await failure(desk(options));
    expect(error).toBeInstanceOf(ConfigurationException);
    return error.problems.map(({ where, problem, remedy }) => `${where}: ${problem} ${remedy}`);
  };

  test('one exception lists every problem with tools and options', async () => {
    interface Loose {
      id: string;
    }
    class Bad {
      @AiTool({ description: 'x' }) loose(_: Loose) {}
      @AiTool({ description: 'x' }) primitive(_: string) {}
      @AiTool({ description: 'x' }) two(_a: OrderInput, _b: OrderInput) {}
      @AiTool({ description: 'x', name: 'refund' }) again() {}
      @AiTool({ description: 'x', permission: 'p', risk: 'high' }) risky() {}
      @UseGuards(
        class {
          canActivate = () => false;
        },
      )
      @AiTool({ description: 'x' })
      guarded() {}
    }
    class Overriding extends Bad {
      override guarded() {}
      @AiTool({ description: 'x', approval: 'HUMAN_REQUIRED' }) unapproved() {}
    }
    const problems = await problemsOf({
      tools: [new Overriding(), Bad],
      leaseMs: -1,
      secret: 'short',
      policy: allowAll({ allowedTool: ['x'] }),
      rules: [
        { tool: 'refnud', decide: () => undefined },
        { tool: 'refund', inputType: OrderInput, decide: () => undefined },
      ],
    });
    const expected = [
      /^Overriding.loose: /,
      /^Overriding.primitive: /,
      /^Overriding.two: It has 2 input parameters/,
      /^Overriding.again: .*already used by defineTool\("refund"\)/,
      /^Overriding.risky: risk is not valid/,
      /^Overriding.guarded: It has Nest guards/,
      /^tools\[3\]: It is not a tool/,
      /^Overriding.unapproved: It asks for approval/,
      /leaseMs is not valid/,
      /^secret: /,
      /^policy.allowedTool: There is no such field/,
      /^rules\[0\]: .*Did you mean "refund"\?/,
      /^rules\[1\]: Its inputType/,
    ];
    expect(problems).toEqual(
      expect.arrayContaining(expected.map((pattern) => expect.stringMatching(pattern))),
    );
    expect(problems).toHaveLength(expected.length);
  });

  test.each([
    [{ operation: { tools: ['refnud'] } }, /Did you mean "refund"/],
    [{ operation: { model: undefined } }, /no alias called "default"/],
    [
      { providers: { a: new FakeModel(), b: new FakeModel() } },
      /"m" cannot be routed.*one of a, b/,
    ],
    [{ operation: { mcpServices: ['files'] } }, /MCP server "files"/],
    [{ operation: { cacheable: true, tools: [] } }, /no cache/],
    [{ operation: { toolChoice: { tool: 'other' } } }, /toolChoice/],
    [{ lookup: { effectKey: () => 'k' } }, /only to writes/],
    [{ refund: { approvalTimeoutMs: 5 } }, /no effect/],
    [{ refund: { security: { ...AUTO, allowedHosts: ['a.example'] } } }, /only work together/],
    [
      {
        refund: {
          security: {
            ...AUTO,
            managedNetworkEgress: 'ALLOWLIST_ONLY',
            allowedHosts: ['https://a.example'],
          },
        },
      },
      /not a host/,
    ],
    [
      { refund: { limits: [{ name: 'l', per: 'tenant', max: NaN, windowMs: 1 }] } },
      /max of limit "l"/,
    ],
  ])('a set-up that cannot work is refused (%#)', async (options, pattern) => {
    expect(await problemsOf(options)).toEqual([expect.stringMatching(pattern)]);
  });

  test('two names that reach the model as one are refused', async () => {
    const tool = (name) =>
      defineTool({ name, description: 'x', trust: 'trusted', execute: () => 1 });
    const { model, toolgate } = await desk({
      tools: [tool('a.b')],
      policy: PolicyConfiguration.preview(),
    });
    model.says('ok');
    await toolgate.operation({ name: 'o', model: 'm', tools: ['a.b'] })('Hi');
    expect(
      await problemsOf({ tools: [tool('a.b'), tool(model.requests[0].tools[0].name)] }),
    ).toEqual([expect.stringContaining('both reach the model')]);
  });

  test('a missing policy prints the allowlists that are needed', async () => {
    const [problem] = await problemsOf({ policy: undefined, models: { default: { model: 'm' } } });
    for (const line of [
      "allowedProviders: ['fake']",
      "allowedModels: ['m']",
      "allowedTools: ['lookup', 'refund']",
      "['order.read', 'payment.refund']",
    ]) {
      expect(problem).toContain(line);
    }
  });

  test('the sovereign profile refuses everything loose, and starts without it', async () => {
    const provider = (residency) => ({ generate: () => Promise.reject(new Error()), residency });
    const error = await failure(
      createToolgate({
        profile: 'sovereign',
        allowedRegions: ['eu'],
        providers: {
          unsaid: provider(),
          abroad: provider({ region: 'us' }),
          home: provider({ region: 'eu' }),
        },
        policy: allowAll({ allowedModels: ['*'] }),
        store: sqliteStore({ path: ':memory:' }),
        tools: [defineTool({ name: 'bare', description: 'x', execute: () => 1 })],
      }),
    );
    expect(error.problems.map((problem) => problem.where)).toEqual([
      'policy.allowedModels',
      'defineTool("bare")',
      'secret',
      'store',
      'providers.unsaid',
      'providers.abroad',
    ]);
    const { model, ask: help } = await sharedFile().desk({ profile: 'sovereign', secret: SECRET });
    model.says('ok');
    expect(await help()).toBe('ok');
  });
});
