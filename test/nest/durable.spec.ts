import { afterEach, describe, expect, test } from '@jest/globals';
import { Inject, Injectable, Scope, UseGuards } from '@nestjs/common';
import { ContextIdFactory, REQUEST } from '@nestjs/core';
import { AiTool } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { SECRET } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';
import { ann, bob, boot, failure, READ, WRITE } from './shop.js';

afterEach(() => ContextIdFactory.apply(undefined));

/** One sub-tree of providers for each tenant. */
function applyStrategy(tenantOf, payloadOf = (tenantId) => ({ tenantId })) {
  const subTrees = new Map();
  ContextIdFactory.apply({
    attach(contextId, request) {
      const tenantId = tenantOf(request);
      if (!subTrees.has(tenantId)) subTrees.set(tenantId, ContextIdFactory.create());
      return {
        resolve: ({ isTreeDurable }) => (isTreeDurable ? subTrees.get(tenantId) : contextId),
        payload: payloadOf(tenantId),
      };
    },
  });
}
const byCaller = (request) => request.user?.tenantId ?? request.headers['x-tenant-id'];

@Injectable({ scope: Scope.REQUEST, durable: true })
class Ledger {
  entries = 0;
  constructor(@Inject(REQUEST) readonly request) {}

  add() {
    return `${this.request.tenantId} ${++this.entries}`;
  }
}

@Injectable()
class SameCaller {
  constructor(@Inject(REQUEST) readonly request) {}

  canActivate(context) {
    return this.request === context.switchToHttp().getRequest();
  }
}

@Injectable()
class DurableTools {
  constructor(readonly ledger: Ledger) {}

  @AiTool(READ)
  @UseGuards(SameCaller)
  guarded() {
    return this.ledger.add();
  }
}

@Injectable()
class LedgerTools {
  constructor(readonly ledger: Ledger) {}

  @AiTool(READ)
  add() {
    return this.ledger.add();
  }

  @AiTool(READ)
  kept() {
    return this.ledger.request;
  }

  @AiTool({ ...WRITE, approval: 'HUMAN_REQUIRED' })
  pay() {
    return this.ledger.add();
  }
}

@Injectable()
class PerCallTools {
  constructor(
    readonly ledger: Ledger,
    @Inject(REQUEST) readonly request,
  ) {}

  @AiTool(READ)
  mixed() {
    return `${this.request.user.id} of ${this.request.tenantId}: ${this.ledger.add()}`;
  }
}

@Injectable()
class CallerTools {
  constructor(@Inject(REQUEST) readonly request) {}

  @AiTool(READ)
  whoami() {
    return this.request.user.id;
  }
}

const providers = [Ledger, DurableTools, LedgerTools, PerCallTools, CallerTools];
const zed = { ...ann, id: 'zed', tenantId: 't2' };

test("each tenant's calls share that tenant's durable provider", async () => {
  applyStrategy(byCaller);
  const { call } = await boot({ providers });

  expect(await call('add')).toBe('t1 1');
  expect(await call('add', {}, { as: zed })).toBe('t2 1');
  expect(await call('guarded')).toBe('t1 2');
  expect(await call('mixed', {}, { as: { ...ann, id: 'amy' } })).toBe('amy of t1: t1 3');
  expect(await call('mixed', {}, { as: zed })).toBe('zed of t2: t2 2');
  expect(JSON.parse(await call('kept'))).toEqual({ tenantId: 't1' });
});

test.each([
  ['principal', byCaller, 't1 1'],
  ['attributes', (request) => request.attributes.shop, 'oslo 1'],
])('a resume in another application finds the tenant in the %s', async (_, tenantOf, paid) => {
  const { path } = sharedFile();
  const start = () => {
    applyStrategy(tenantOf);
    return boot({ providers, options: { store: sqliteStore({ path }), secret: SECRET } });
  };
  const first = await start();
  const waiting = await failure(first.call('pay', {}, { attributes: { shop: 'oslo' } }));
  await first.close();

  const { toolgate, model } = await start();
  toolgate.operation({ name: 'operation1', model: 'm', tools: ['pay'] });
  model.says('Done');
  await toolgate.approvals.approve(waiting.approvals[0].approvalId, { approver: bob });
  await toolgate.runs.resume(waiting.workflowRunId);
  expect(model.lastResults[0].content).toBe(paid);
});

test("a strategy's payload cannot replace the caller", async () => {
  applyStrategy(byCaller, (tenantId) => ({ tenantId, user: { id: 'service' } }));
  const { call } = await boot({ providers });
  expect(await call('whoami')).toBe('ann');
});

describe.each([
  ['throws', (request) => request.headers['x-tenant-id']],
  ['finds nothing', (request) => request.headers?.['x-tenant-id']],
])('with a strategy that reads only headers, and %s', (_, tenantOf) => {
  test.each(['add', 'mixed'])('the tool "%s" does not run, and the log says how', async (tool) => {
    applyStrategy(tenantOf);
    const { call, logs } = await boot({ providers });
    expect(await call(tool)).toBe('The call could not be checked, so it did not run.');
    expect(logs.flat().join()).toContain('request.user?.tenantId');
  });

  test('a tool with no durable provider runs', async () => {
    applyStrategy(tenantOf);
    const { call } = await boot({ providers });
    expect(await call('whoami')).toBe('ann');
  });
});
