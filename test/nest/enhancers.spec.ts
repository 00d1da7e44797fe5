import { describe, expect, test } from '@jest/globals';
import {
  BadRequestException,
  Body,
  Catch,
  Controller,
  createParamDecorator,
  Inject,
  Injectable,
  Post,
  Req,
  SetMetadata,
  UseFilters,
  UseGuards,
  UseInterceptors,
  UsePipes,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE, Reflector, REQUEST } from '@nestjs/core';
import { AsyncLocalStorage } from 'node:async_hooks';
import { map, of, retry } from 'rxjs';
import { AiTool, isToolCall, ToolExecutionContext } from 'toolgate';
import { ann, bob, boot, failure, ORDER, READ, RefundInput, WRITE } from './shop.js';

const Field = createParamDecorator((key, context) => context.switchToHttp().getRequest()[key]);

/** Lets in only the user that the handler's metadata names. */
@Injectable()
class OnlyGuard {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context) {
    const only = this.reflector.get('only', context.getHandler());
    return of(!only || context.switchToHttp().getRequest().user.id === only);
  }
}

@Injectable()
class Guarded {
  @AiTool(READ)
  @UseGuards(OnlyGuard)
  @SetMetadata('only', 'ann')
  secret() {
    return 'secret';
  }
}

class Overriding extends Guarded {
  @UseGuards({ canActivate: () => true })
  override secret() {
    return 'secret';
  }
}

describe('a guard', () => {
  test.each([
    ['a class', Guarded],
    ['useClass', { provide: 'x', useClass: Guarded }],
    ['useValue', { provide: 'x', useValue: new Guarded() }],
    ['useFactory', { provide: 'x', useFactory: () => new Guarded() }],
    ['a subclass that overrides the method', Overriding],
  ])('decides for a tool that is provided by %s', async (_, provider) => {
    const { call } = await boot({ providers: [provider] });
    expect(await call('secret')).toBe('secret');
    const denial = await failure(call('secret', {}, { as: { ...ann, id: 'zed' } }));
    expect(denial.reasonCode).toBe('guard-denied');
  });

  test('can be overridden in a testing module', async () => {
    const builder = (each) => each.overrideGuard(OnlyGuard).useValue({ canActivate: () => false });
    const { call } = await boot({ providers: [Guarded], builder });
    expect((await failure(call('secret'))).reasonCode).toBe('guard-denied');
  });

  test('that cannot be made fails start-up', async () => {
    @Injectable()
    class Needy {
      constructor(@Inject('missing') readonly missing) {}
    }
    @UseGuards(Needy)
    class Tools extends Guarded {}
    const error = await failure(boot({ providers: [{ provide: 'x', useValue: new Tools() }] }));
    expect(error.message).toMatch(/Tools.secret: Needy could not be made.*missing/);
  });

  test("sees the caller on every transport's accessor, and the input only by asking", async () => {
    let seen;
    class Tools {
      @AiTool({ ...READ, inputType: { type: 'object', properties: { user: { type: 'string' } } } })
      @UseGuards({ canActivate: (context) => (seen = context) })
      look(_input) {}
    }
    const { call } = await boot({ providers: [Tools] });
    await call('look', { user: 'admin' }, { attributes: { region: 'eu' } });

    const request = { user: ann, attributes: { region: 'eu' } };
    expect(seen.getArgs()).toEqual([request]);
    expect(seen.switchToHttp().getRequest()).toEqual(request);
    expect(seen.switchToRpc().getData()).toEqual(request);
    expect([seen.getType(), isToolCall(seen), seen.getClass()]).toEqual(['toolgate', true, Tools]);
    expect([seen.getToolName(), seen.getInput()]).toEqual(['look', { user: 'admin' }]);
  });

  @Injectable()
  class SignsIn {
    constructor(@Inject(REQUEST) private readonly request) {}

    canActivate() {
      this.request.auth ??= `token of ${this.request.user.id}`;
      return true;
    }
  }
  @UseGuards(SignsIn)
  class Authenticated {
    @AiTool(READ)
    token(@Field('auth') auth, input: RefundInput, @Req() request, context: ToolExecutionContext) {
      return [auth, input.orderId, request.user.id, context.attemptNumber].join();
    }
  }

  test.each([
    ['a class', Authenticated],
    ['a value', { provide: 'x', useValue: new Authenticated() }],
  ])("shares the call's request with parameter decorators, on %s", async (_, provider) => {
    const { call } = await boot({ providers: [provider] });
    expect(await call('token', ORDER)).toBe('token of ann,o1,ann,1');
    expect(await call('token', ORDER, { as: { ...ann, id: 'zed' } })).toBe('token of zed,o1,zed,1');
  });
});

test("enhancers run in Nest's order, the class's before the method's, and global ones not at all", async () => {
  const order = [];
  const note = (name) => ({
    canActivate: () => order.push(`${name} guard`),
    transform: (value) => (order.push(`${name} pipe`), value),
    intercept: (_, next) => (order.push(`${name} interceptor`), next.handle()),
    catch: () => (order.push(`${name} filter`), `caught by ${name}`),
  });
  const enhanced =
    (name) =>
    (...target) =>
      [UseGuards, UsePipes, UseInterceptors, UseFilters].forEach((use) =>
        use(note(name))(...target),
      );
  @enhanced('class')
  class Tools {
    @AiTool(READ)
    @enhanced('method')
    fail(_input: RefundInput) {
      throw new Error('Failed');
    }
  }
  const globals = [APP_GUARD, APP_PIPE, APP_INTERCEPTOR, APP_FILTER].map((provide) => ({
    provide,
    useValue: note('global'),
  }));
  const { call } = await boot({ providers: [Tools, ...globals] });

  expect(await call('fail', ORDER)).toBe('caught by method');
  expect(order).toEqual([
    ...['guard', 'pipe', 'interceptor'].flatMap((kind) => [`class ${kind}`, `method ${kind}`]),
    'method filter',
  ]);
});

describe('a pipe', () => {
  const capped = {
    transform(input) {
      if (input.amount < 0) throw new BadRequestException('The amount is negative.');
      return Object.assign(new RefundInput(), input, { amount: Math.min(input.amount, 10) });
    },
  };

  @Controller()
  class Refunds {
    @Post()
    @AiTool({ ...WRITE, risk: 'HIGH' })
    refund(@Body(capped) input: RefundInput) {
      return input.amount;
    }
  }

  test('gives the input that the approver sees and the tool gets', async () => {
    const { call, model, toolgate } = await boot({ controllers: [Refunds] });
    const { approvalId, workflowRunId } = await failure(call('refund', ORDER));
    const approval = await toolgate.approvals.approve(approvalId, { approver: bob });
    await toolgate.runs.resume(workflowRunId);

    expect(approval.input).toEqual({ orderId: 'o1', amount: 10 });
    expect(model.lastResults[0].content).toBe('10');
  });

  test('tells the model why it refuses', async () => {
    const { call } = await boot({ controllers: [Refunds] });
    expect(await call('refund', { ...ORDER, amount: -1 })).toBe('The amount is negative.');
  });

  test('that fails on a decorated parameter leaves no write in doubt', async () => {
    const broken = { transform: () => Promise.reject(new Error('canary')) };
    class Tools {
      @AiTool(WRITE)
      pay(@Field('user', broken) _user) {}
    }
    const { call } = await boot({ providers: [Tools] });
    expect(await call('pay')).toBe('The tool did not run.');
  });
});

describe('an interceptor', () => {
  test('can change the result, and set the async context of the tool', async () => {
    const storage = new AsyncLocalStorage();
    const interceptor = {
      intercept: async (_, next) =>
        storage.run('transaction', () => next.handle()).pipe(map((text: string) => `[${text}]`)),
    };
    class Tools {
      @AiTool(READ)
      @UseInterceptors(interceptor)
      read() {
        return of(storage.getStore());
      }
    }
    const { call } = await boot({ providers: [Tools] });
    expect(await call('read')).toBe('[transaction]');
  });

  test('that retries cannot repeat a write', async () => {
    let attempts = 0;
    class Tools {
      @AiTool(WRITE)
      @UseInterceptors({ intercept: (_, next) => next.handle().pipe(retry(3)) })
      pay() {
        throw new Error(`Attempt ${++attempts}`);
      }
    }
    const { call } = await boot({ providers: [Tools] });
    expect((await failure(call('pay'))).name).toBe('ToolOutcomeUnknownException');
    expect(attempts).toBe(1);
  });
});

test('a filter catches only its own types, and the error stands if it returns nothing', async () => {
  @Catch(RangeError)
  class Ranges {
    catch(error) {
      return error.message === 'known' ? 'Out of range' : undefined;
    }
  }
  const errors = [new RangeError('known'), new RangeError('other'), new TypeError('known')];
  class Tools {
    @AiTool(READ)
    @UseFilters(Ranges)
    fail() {
      throw errors.shift();
    }
  }
  const { call } = await boot({ providers: [Tools] });
  expect([await call('fail'), await call('fail'), await call('fail')]).toEqual([
    'Out of range',
    'The tool failed.',
    'The tool failed.',
  ]);
});
