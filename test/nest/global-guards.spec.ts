import { describe, expect, test } from '@jest/globals';
import {
  Controller,
  Get,
  Header,
  HttpCode,
  Injectable,
  Scope,
  SetMetadata,
  UseGuards,
} from '@nestjs/common';
import { APP_GUARD, Reflector } from '@nestjs/core';
import { MessagePattern } from '@nestjs/microservices';
import { Query } from '@nestjs/graphql';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { AiService, AiTool } from 'toolgate';
import { ann, boot, failure, READ } from './shop.js';

const Roles = (...roles) => SetMetadata('roles', roles);

@Injectable()
class RolesGuard {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context) {
    const roles = this.reflector.getAllAndOverride('roles', [
      context.getHandler(),
      context.getClass(),
    ]);
    return !roles || roles.includes(context.switchToHttp().getRequest().user.role);
  }
}

@Injectable()
class TokenGuard {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context) {
    if (this.reflector.get('isPublic', context.getHandler())) return true;
    return context.switchToHttp().getRequest().headers.authorization === 'Bearer good';
  }
}

class ThrottlerGuard {
  canActivate = (context) => context.switchToHttp().getResponse().header('x-remaining', '9');
}

const everywhere = (...guards) => guards.map((useClass) => ({ provide: APP_GUARD, useClass }));

function toolsWith(onMethod, onClass = []) {
  @Injectable()
  class Tools {
    @AiTool(READ)
    secret() {
      return 'ran';
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Tools.prototype, 'secret');
  for (const decorate of onMethod) decorate(Tools.prototype, 'secret', descriptor);
  for (const decorate of onClass) decorate(Tools);
  return Tools;
}

const guardWarnings = (logs) => logs.filter(([line]) => line.includes('global guards'));

const UNREAD = [
  {
    where: expect.stringContaining('.secret'),
    problem: expect.stringMatching(/metadata .* global guards \(RolesGuard\)/),
    remedy: expect.stringMatching(/@UseGuards.*requestOnlyGuards/),
  },
];

describe('start-up stops at metadata that only a global guard can read', () => {
  class Overriding extends toolsWith([Roles('admin')]) {
    override secret() {
      return 'ran';
    }
  }
  test.each([
    ['on the method', toolsWith([Roles('admin')])],
    ['on the class', toolsWith([], [Roles('admin')])],
    ['on an overridden method', Overriding],
    ['from createDecorator', toolsWith([Reflector.createDecorator()(['admin'])])],
    ['under a symbol', toolsWith([SetMetadata(Symbol('roles'), ['admin'])])],
    ['that takes back @Public()', toolsWith([SetMetadata('isPublic', false)])],
    [
      'beside a guard that reads none',
      toolsWith([Roles('admin'), UseGuards({ canActivate: () => true })]),
    ],
  ])('%s', async (_, Tools) => {
    const error = await failure(boot({ providers: [Tools, ...everywhere(RolesGuard)] }));
    expect(error.problems).toEqual(UNREAD);
  });

  test('if the guard is request-scoped', async () => {
    const guard = { provide: APP_GUARD, useClass: RolesGuard, scope: Scope.REQUEST };
    const error = await failure(boot({ providers: [toolsWith([Roles('admin')]), guard] }));
    expect(error.problems).toEqual(UNREAD);
  });

  test('if the guard comes from useGlobalGuards', async () => {
    const beforeInit = (app) => app.useGlobalGuards(new RolesGuard(new Reflector()));
    const providers = [toolsWith([Roles('admin')])];
    const error = await failure(boot({ providers, platform: 'express', beforeInit }));
    expect(error.problems).toEqual(UNREAD);
  });
});

describe('with the guard on the tool', () => {
  const providers = [
    toolsWith([Roles('admin')], [UseGuards(RolesGuard)]),
    ...everywhere(TokenGuard, RolesGuard),
  ];

  test('the role is checked', async () => {
    const { call, logs } = await boot({ providers, options: { requestOnlyGuards: [TokenGuard] } });
    expect(guardWarnings(logs)).toEqual([]);
    expect(await call('secret', {}, { as: { ...ann, role: 'admin' } })).toBe('ran');
    expect((await failure(call('secret'))).reasonCode).toBe('guard-denied');
  });

  test('a global guard that is not accounted for gets a warning', async () => {
    const { logs } = await boot({ providers });
    expect(logs.flat().join()).toMatch(/Tools.secret: .*"roles".*\(TokenGuard\)/);
  });

  test('more metadata than it can account for stops start-up', async () => {
    const Tools = toolsWith([Roles('admin'), SetMetadata('plan', 'gold'), UseGuards(RolesGuard)]);
    const error = await failure(boot({ providers: [Tools, ...everywhere(TokenGuard)] }));
    expect(error.message).toContain('"roles", "plan"');
  });
});

test('an ordinary application with a global token guard and throttler runs its tools', async () => {
  @Controller({ path: 'shop', version: '1' })
  @ApiTags('Shop')
  @AiService()
  @SetMetadata('THROTTLER:LIMITdefault', 3)
  class Shop {
    @AiTool(READ)
    @Get('hours')
    @HttpCode(200)
    @Header('cache-control', 'none')
    @ApiOperation({ summary: 'Opening hours' })
    @SetMetadata('isPublic', true)
    hours() {
      return '9 to 5';
    }

    @AiTool(READ)
    @MessagePattern('stock')
    @Query(() => String)
    stock() {
      return 'plenty';
    }

    @Roles('admin')
    notATool() {}
  }
  const providers = everywhere(TokenGuard, ThrottlerGuard, RolesGuard);
  const { call, logs } = await boot({ providers, controllers: [Shop], platform: 'express' });
  expect([await call('hours'), await call('stock'), guardWarnings(logs)]).toEqual([
    '9 to 5',
    'plenty',
    [],
  ]);
});

test.each([
  ['no global guard', [], {}],
  ['only a throttler', [class ProxyThrottler extends ThrottlerGuard {}], {}],
  ['only request-only guards', [TokenGuard], { requestOnlyGuards: [TokenGuard] }],
])('other metadata is no problem with %s', async (_, guards, options) => {
  const providers = [toolsWith([SetMetadata('span', 'secret')]), ...everywhere(...guards)];
  const { call, logs } = await boot({ providers, options });
  expect([await call('secret'), guardWarnings(logs)]).toEqual(['ran', []]);
});
