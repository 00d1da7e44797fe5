// A Nest application with nestjs-cls. That is CommonJS and needs Nest's ESM, which Jest cannot load.
import 'reflect-metadata';
import { EventEmitter, once } from 'node:events';
import {
  ClsPluginTransactional,
  InjectTransaction,
  Propagation,
  Transactional,
  TransactionHost,
} from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { ConflictException, Inject, Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ClsModule } from 'nestjs-cls';
import {
  AiService,
  AiTool,
  ask,
  Operation,
  PolicyConfiguration,
  runAs,
  ToolgateModule,
} from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { clsTransactions, typeOrmTransactions } from 'toolgate/transactions';
import { DataSource } from 'typeorm';
import { obey } from '../../crash/support/puppet.js';
import { paymentEntity } from './libraries.js';

const inputType = { type: 'object', properties: {} };
const SECURITY = { permission: 'refund', risk: 'LOW', approval: 'AUTO' };

/** A repository as an application has it already. It knows nothing of Toolgate. */
@Injectable()
class Payments {
  constructor(
    @Inject(TransactionHost) private readonly txHost,
    @InjectTransaction() private readonly manager,
  ) {}

  add(ref) {
    return this.txHost.tx.getRepository('Payment').save({ ref });
  }

  @Transactional()
  addByProxy(ref) {
    return this.manager.save('Payment', { ref });
  }

  @Transactional(Propagation.Nested)
  async addAndUndo(ref) {
    await this.add(ref);
    throw new Error('Undone.');
  }
}

@Module({})
class DatabaseModule {}

async function application(url, handle) {
  @Injectable()
  class Tools {
    constructor(@Inject(Payments) private readonly payments) {}

    @AiTool({
      ...SECURITY,
      description: 'Refund',
      inputType,
      trust: 'trusted',
      transactional: true,
    })
    refund(_input, context) {
      return handle(this.payments, context);
    }
  }

  @AiService()
  class Assistant {
    @Operation({ model: 'm', tools: ['refund'] })
    help(): Promise<string> {
      return ask('Help');
    }
  }

  const model = new FakeModel().otherwise(({ messages }) =>
    messages.at(-1).role === 'tool'
      ? messages.at(-1).results[0].content
      : { calls: [{ name: 'refund', input: {} }] },
  );
  const entities = [await paymentEntity()];
  const database = {
    provide: DataSource,
    useFactory: () => new DataSource({ type: 'postgres', url, entities }).initialize(),
  };
  const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
  @Module({
    imports: [
      { module: DatabaseModule, global: true, providers: [database], exports: [DataSource] },
      ClsModule.forRoot({
        plugins: [new ClsPluginTransactional({ adapter, enableTransactionProxy: true })],
      }),
      ToolgateModule.forRootAsync({
        inject: [TransactionHost, DataSource],
        useFactory: (txHost, dataSource) => ({
          transactions: clsTransactions(txHost, typeOrmTransactions(dataSource)),
          providers: { fake: model },
          policy: PolicyConfiguration.secure({
            allowedProviders: ['fake'],
            allowedModels: ['m'],
            allowedTools: ['refund'],
            allowedPermissions: ['refund'],
          }),
          store: sqliteStore({ path: ':memory:' }),
          secret: 'a-secret-for-tests-of-32-characters',
        }),
      }),
    ],
    providers: [Payments, Tools, Assistant],
  })
  class AppModule {}
  const module = await NestFactory.createApplicationContext(AppModule, {
    logger: false,
    abortOnError: false,
  });
  return {
    txHost: module.get(TransactionHost),
    payments: module.get(Payments),
    help: (id = 'ann') =>
      runAs({ id, permissions: ['refund'] }, () => module.get(Assistant).help()),
  };
}

obey({
  /** Two calls are in their transactions together. Ann's returns, and Cho's throws. */
  async overlap(url) {
    const door = new EventEmitter();
    let arrived = 0;
    const { help } = await application(url, async (payments, { principal: { id } }) => {
      await payments.add(`${id} by host`);
      await (++arrived === 1 ? once(door, 'open') : door.emit('open'));
      await payments.addByProxy(`${id} by proxy`);
      await payments.addAndUndo(`${id} nested`).catch(() => {});
      if (id === 'cho') throw new ConflictException('Already paid');
      await payments.add(`${id} last`);
      return 'done';
    });
    return Promise.all([help('ann'), help('cho')]);
  },

  async askInsideTransaction(url) {
    const { help, txHost, payments } = await application(url, (own) => own.add('tool'));
    await txHost.withTransaction(async () => {
      await help();
      await payments.add('caller');
      throw new Error('The request failed.');
    });
  },

  async leaveBranch(url) {
    const door = new EventEmitter();
    let stray: Promise<unknown>;
    const { help } = await application(url, (payments) => {
      stray = once(door, 'open').then(() => payments.add('stray'));
      throw new ConflictException('Already paid');
    });
    await help();
    door.emit('open');
    await stray;
  },
});
