import { expect, test } from '@jest/globals';
import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { StoreException, Toolgate } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { desk } from '../support/desk.js';
import { boot, gate } from './shop.js';

@Controller('health')
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly toolgate: Toolgate,
  ) {}

  @Get()
  @HealthCheck()
  check() {
    return this.health.check([() => this.toolgate.health({ timeoutMs: 200 })]);
  }
}

const down = (reason) => ({ toolgate: { status: 'down', reason } });

test('Terminus answers 200 or 503, with one read of a store that hangs and no cause', async () => {
  const store = sqliteStore({ path: ':memory:' });
  const faults = [];
  const readSettings = async () => (await faults.shift()?.(), store.readSettings());
  const { url, logs } = await boot({
    platform: 'express',
    imports: [TerminusModule.forRoot({ logger: false })],
    controllers: [HealthController],
    options: { store: { ...store, readSettings } },
  });
  const check = async () => {
    const response = await fetch(`${url}/health`);
    return [response.status, (await response.json()).details];
  };
  const up = [200, { toolgate: { status: 'up' } }];
  expect(await check()).toEqual(up);

  const hang = gate();
  faults.push(hang.pass, () => Promise.reject(new StoreException('No route to db.internal')));
  const slow = [503, down('store-slow')];
  expect([await check(), await check()]).toEqual([slow, slow]);
  hang.open();
  expect(await check()).toEqual([503, down('store-failing')]);
  expect(logs.join()).toContain('db.internal');
  expect(await check()).toEqual(up);
});

test('the standalone host is down once it shuts down', async () => {
  const { toolgate } = await desk();
  expect(await toolgate.health()).toEqual({ toolgate: { status: 'up' } });
  await expect(toolgate.health({ timeoutMs: 0 })).rejects.toThrow(/positive/);
  await expect(toolgate.health({ timeout: 5 })).rejects.toThrow(/timeoutMs/);
  const closing = toolgate.close();
  expect(await toolgate.health()).toEqual(down('shutting-down'));
  await closing;
});
