import { describe, expect, test } from '@jest/globals';
import { Controller, Get, Inject, Injectable, Module, Param, Scope } from '@nestjs/common';
import { ContextIdFactory, REQUEST } from '@nestjs/core';
import {
  AiService,
  AiTool,
  Approvals,
  ask,
  ConfigurationException,
  defineTool,
  Evidence,
  FunctionBridge,
  FunctionCall,
  FunctionRequest,
  Operation,
  OperationInterceptor,
  Runs,
  ToolgateModule,
} from 'toolgate';
import { FakeModel } from 'toolgate/testing';
import { ann, boot, failure, Gateway, optionsFor, ORDER, READ, RefundInput } from './shop.js';

@Injectable()
class Greeter {
  word = 'hello';

  @AiTool(READ)
  greet() {
    return this.word;
  }
}

class LoudGreeter extends Greeter {
  override word = 'HELLO';
}

@AiService()
class Writer {
  @Operation({ model: 'm' })
  write(): Promise<string> {
    return ask('Write');
  }
}

describe('tools are found', () => {
  const trap = new Proxy({}, { get: (_, key) => (key === 'constructor' ? 42 : undefined) });
  test.each([
    ['on a class', [Greeter], 'hello'],
    ['by useClass', [{ provide: 'x', useClass: Greeter }], 'hello'],
    ['by useValue', [{ provide: 'x', useValue: new Greeter() }], 'hello'],
    ['by an async useFactory', [{ provide: 'x', useFactory: async () => new Greeter() }], 'hello'],
    ['once with useExisting', [Greeter, { provide: 'x', useExisting: Greeter }], 'hello'],
    [
      'once when a factory passes one on',
      [Greeter, { provide: 'x', inject: [Greeter], useFactory: (same) => same }],
      'hello',
    ],
    ['on a subclass', [LoudGreeter], 'HELLO'],
    ['on a mock of their class', [{ provide: Greeter, useValue: { greet: () => 'mock' } }], 'mock'],
    [
      'by a request-scoped factory',
      [{ provide: Greeter, scope: Scope.REQUEST, useFactory: () => new LoudGreeter() }],
      'HELLO',
    ],
    [
      'among odd values',
      [Object.create(null), null, 0, 'text', Greeter, trap]
        .map((useValue, index) => ({ provide: `odd${index}`, useValue }))
        .concat(Greeter),
      'hello',
    ],
  ])('%s', async (_, providers, result) => {
    const { call } = await boot({ providers });
    expect(await call('greet')).toBe(result);
  });

  test('on a controller', async () => {
    @Controller()
    class GreetController extends Greeter {}
    const { call } = await boot({ controllers: [GreetController] });
    expect(await call('greet')).toBe('hello');
  });

  test('once in two modules, with a warning that names the instance in use', async () => {
    @Module({ providers: [Greeter] })
    class First {}
    @Module({ providers: [Greeter] })
    class Second {}
    const { app, call, logs } = await boot({ imports: [First, Second] });
    app.select(First).get(Greeter, { strict: true }).word = 'first';

    expect(await call('greet')).toBe('first');
    expect(logs.join()).toContain('runs on the instance of First');
  });

  test('in the tools option', async () => {
    const { sideEffectLevel, description, trust: _, ...security } = READ;
    const tool = defineTool({
      name: 'one',
      description,
      sideEffectLevel,
      security,
      execute: () => 1,
    });
    const { call } = await boot({ options: { tools: [tool] } });
    expect(await call('one')).toBe('1');
  });

  test('on a @FunctionCall class, which gets injection without @Injectable', async () => {
    @FunctionCall({ ...READ, name: 'pay' })
    class Pay {
      constructor(private readonly gateway: Gateway) {}

      execute(@FunctionRequest() request: RefundInput, context) {
        return this.gateway.pay(request, context);
      }
    }
    const { app, call } = await boot({ providers: [Pay, Gateway] });
    await call('pay', ORDER);
    expect(app.get(Gateway).paid).toEqual([{ ...ORDER, by: 'ann' }]);
  });
});

describe('scopes', () => {
  test('REQUEST is the caller and the attributes, and each call has its own', async () => {
    @Injectable()
    class Session {
      uses = 0;
      constructor(@Inject(REQUEST) readonly request) {}
    }
    @Injectable()
    class Tools {
      constructor(private readonly session: Session) {}

      @AiTool(READ)
      session_of() {
        return { ...this.session.request, uses: ++this.session.uses };
      }
    }
    const { call } = await boot({ providers: [Session, Tools] });
    for (const id of ['ann', 'zed']) {
      const result = await call('session_of', {}, { as: { ...ann, id }, attributes: { id } });
      expect(JSON.parse(result)).toEqual({ user: { ...ann, id }, attributes: { id }, uses: 1 });
    }
  });

  test("ContextIdFactory.getByRequest finds the call's own instances", async () => {
    @Injectable()
    class Tools {
      constructor(@Inject(REQUEST) private readonly request) {}

      @AiTool(READ)
      async same() {
        return (await app.resolve(Tools, ContextIdFactory.getByRequest(this.request))) === this;
      }
    }
    const { app, call } = await boot({ providers: [Tools] });
    expect(await call('same')).toBe('true');
  });

  test('a transient tool is made for each call', async () => {
    @Injectable({ scope: Scope.TRANSIENT })
    class Counter {
      count = 0;
      constructor(private readonly gateway: Gateway) {}

      @AiTool(READ)
      next() {
        return ++this.count + this.gateway.paid.length;
      }
    }
    const { call } = await boot({ providers: [Counter, Gateway] });
    expect([await call('next'), await call('next')]).toEqual(['1', '1']);
  });
});

describe('an operation works', () => {
  test('on a request-scoped service', async () => {
    @AiService({ scope: Scope.REQUEST })
    class Scoped extends Writer {}
    const { app, model } = await boot({ providers: [Scoped] });
    const [one, other] = [await app.resolve(Scoped), await app.resolve(Scoped)];
    model.says('Text');

    expect(one).not.toBe(other);
    expect(await one.write()).toBe('Text');
  });

  test('on a service that a factory made', async () => {
    const { app, model } = await boot({
      providers: [{ provide: 'x', useFactory: () => new Writer() }],
    });
    model.says('Text');
    expect(await app.get('x').write()).toBe('Text');
  });

  test("from another provider's onModuleInit", async () => {
    @Injectable()
    class Early {
      text;
      constructor(private readonly writer: Writer) {}

      async onModuleInit() {
        this.text = await this.writer.write();
      }
    }
    const { app } = await boot({ providers: [Writer, Early], model: new FakeModel().says('Text') });
    expect(app.get(Early).text).toBe('Text');
  });
});

describe('start-up', () => {
  test('lists every problem in one exception', async () => {
    interface Shape {
      id: string;
    }
    @Controller()
    class Faulty {
      @AiTool(READ)
      vague(_input: Shape) {}

      @Get(':id')
      @AiTool(READ)
      routed(@Param('id') _id: string) {}
    }
    @AiService()
    class Lost {
      @Operation({ tools: ['gret'] })
      run(): Promise<string> {
        return ask('Go');
      }
    }
    class Unmarked {
      @Operation({ model: 'm' })
      run(): Promise<string> {
        return ask('Go');
      }
    }
    const twin = { provide: 'twin', useValue: new Greeter() };
    const error = await failure(
      boot({
        providers: [Greeter, twin, Lost, Unmarked],
        controllers: [Faulty],
        options: { tools: [Greeter], principal: 'user' },
      }),
    );

    expect(error).toBeInstanceOf(ConfigurationException);
    expect(error.problems.map(({ where }) => where).sort()).toEqual([
      'Faulty.routed',
      'Faulty.vague',
      'Greeter.greet (twin in RootTestModule)',
      'Lost.run',
      'Lost.run',
      'Unmarked',
      'principal',
      'tools[0]',
    ]);
    expect(error.message).toContain('"greet"');
  });

  test('refuses a second forRoot', async () => {
    const imports = [ToolgateModule.forRoot(optionsFor(new FakeModel()))];
    expect((await failure(boot({ imports }))).message).toContain('set up more than once');
  });

  @Injectable()
  class Settings {
    readonly model = new FakeModel().says('Text');
    createToolgateOptions = async () => optionsFor(this.model);
  }
  @Module({ providers: [Settings], exports: [Settings] })
  class SettingsModule {}

  test.each([
    ['useFactory', { inject: [Settings], useFactory: (settings) => optionsFor(settings.model) }],
    ['useExisting', { useExisting: Settings }],
    ['useClass', { useClass: Settings }],
  ])('takes options by %s', async (_, source) => {
    const toolgateModule = ToolgateModule.forRootAsync({ imports: [SettingsModule], ...source });
    const { app } = await boot({ toolgateModule, providers: [Writer] });
    expect(await app.get(Writer).write()).toBe('Text');
  });

  test('makes the parts of Toolgate injectable in any module', async () => {
    const inject = [Approvals, Runs, Evidence, FunctionBridge, OperationInterceptor];
    @Module({ providers: [{ provide: 'parts', inject, useFactory: (...parts) => parts }] })
    class Elsewhere {}
    const { app, toolgate } = await boot({ imports: [Elsewhere] });

    ['approvals', 'runs', 'evidence', 'functions', 'interceptor'].forEach((name, index) =>
      expect(app.get('parts')[index]).toBe(toolgate[name]),
    );
  });
});
