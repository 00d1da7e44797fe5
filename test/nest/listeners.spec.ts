import { expect, test } from '@jest/globals';
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { AiListener, AiTool, Deliveries } from 'toolgate';
import { ann, boot, failure, gate, until, WRITE } from './shop.js';

@Injectable()
class Tools {
  @AiTool(WRITE)
  pay() {}
}

@Injectable()
class Slack {
  readonly log = [];
  post = async (line) => void this.log.push(line);

  onModuleDestroy() {
    this.log.push('destroyed');
  }
}

@Injectable()
class Notices {
  constructor(private readonly slack: Slack) {}

  @AiListener({ name: 'notices', events: ['run.completed'] })
  completed({ effects }) {
    return this.slack.post(effects[0].toolName);
  }
}

@Module({ providers: [Slack], exports: [Slack] })
class SlackModule {}

test('a provider hears events once, and a shutdown lets it finish before its dependency goes', async () => {
  @Module({ imports: [SlackModule], providers: [Notices] })
  class Twice {}
  const options = { shutdownGraceMs: 30_000 };
  const { app, call, close } = await boot({
    imports: [SlackModule, Twice],
    providers: [Tools, Notices],
    options,
  });
  const slack = app.get(Slack);
  const [posting, post] = [gate(), slack.post];
  slack.post = (line) => posting.pass().then(() => post(line));

  await call('pay');
  const closed = close();
  setTimeout(() => posting.open(), 20);
  await closed;
  expect(slack.log).toEqual(['pay', 'destroyed']);
});

test("a request-scoped provider is made for the event's requester", async () => {
  const tenants = [];
  @Injectable({ scope: Scope.REQUEST })
  class PerTenant {
    constructor(@Inject(REQUEST) private readonly request) {}

    @AiListener({ name: 'per-tenant' })
    hear() {
      tenants.push(this.request.user.tenantId);
    }
  }
  const { call } = await boot({ providers: [Tools, PerTenant] });
  await call('pay');
  await call('pay', {}, { as: { ...ann, tenantId: 'other' } });
  await until(() => tenants.length === 2);
  expect(tenants).toEqual([ann.tenantId, 'other']);
});

test('Deliveries is injectable, and has what a provider failed on', async () => {
  const options = { delivery: { maxAttempts: 1 } };
  const { app, call } = await boot({ providers: [Tools, Notices, Slack], options });
  app.get(Slack).post = () => Promise.reject(new RangeError());
  await call('pay');
  const failed = await until(async () => (await app.get(Deliveries).list(ann)).items[0]);
  expect(failed).toMatchObject({ listener: 'notices', error: 'RangeError' });
});

test('a static method stops start-up', async () => {
  class Static {
    @AiListener({ name: 'static' })
    static hear() {}
  }
  const { message } = await failure(boot({ providers: [Static] }));
  expect(message).toMatch(/Static.hear: It cannot be called/);
});
