import 'reflect-metadata';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Exclude, Expose, Transform } from 'class-transformer';
import {
  BelongsTo,
  Column,
  DataType,
  DefaultScope,
  HasMany,
  Model,
  Scopes,
  Sequelize,
  Table,
} from 'sequelize-typescript';
import { describeWith } from '../support/describe-with.js';
import { startPostgres } from '../support/postgres.js';
import { CARD, expectShown, lastFour, resultOf } from './audiences.js';

@Exclude()
@Scopes(() => ({ all: {} }))
@Table({ timestamps: false })
class Note extends Model {
  @Expose() @Column declare title: string;
  @Column declare body: string;
}

@DefaultScope(() => ({ attributes: { exclude: ['token'] } }))
@Table({ timestamps: false })
class Customer extends Model {
  @Exclude() @Column declare passwordHash: string;
  @Column declare token: string;
  @Transform(lastFour) @Column declare card: string;
  @Transform(({ value }) => ({ bank: value.bank })) @Column(DataType.JSON) declare account: object;
  @HasMany(() => Note, 'customerId') declare notes: Note[];
}

@Table({ timestamps: false })
class Purchase extends Model {
  @BelongsTo(() => Customer, 'customerId') declare customer: Customer;
  @Exclude() @BelongsTo(() => Customer, 'reporterId') declare reporter: Customer;
}

const CUSTOMER = { id: 1, card: '1111', account: { bank: 'DNB' } };
const PURCHASE = { id: 1, customerId: 1, reporterId: 1 };

describeWith('postgres')('Sequelize', () => {
  let postgres, sequelize, created;

  beforeAll(async () => {
    postgres = await startPostgres({ fsync: 'off' });
    sequelize = new Sequelize(postgres.url, { models: [Note, Customer, Purchase], logging: false });
    await sequelize.sync();
    const account = { bank: 'DNB', iban: 'NO93' };
    created = await Customer.create({ passwordHash: 'hash', token: 'token', card: CARD, account });
    await Note.create({ title: 'Call', body: 'private', customerId: 1 });
    await Purchase.create({ customerId: 1, reporterId: 1 });
  });
  afterAll(async () => {
    await sequelize?.close();
    await postgres.stop();
  });

  test('a created instance hides what is excluded, masked or outside its default scope', async () => {
    await expectShown(created, CUSTOMER);
  });

  test('so do includes, at any depth', async () => {
    const include = [{ association: 'customer', include: ['notes'] }, 'reporter'];
    await expectShown(await Purchase.findAndCountAll({ include }), {
      count: 1,
      rows: [{ ...PURCHASE, customer: { ...CUSTOMER, notes: [{ title: 'Call' }] } }],
    });
  });

  test('and a relation that is fetched later, or an instance of a scope', async () => {
    await expectShown(await (await Purchase.findOne()).$get('customer'), CUSTOMER);
    await expectShown(await Note.scope('all').findAll(), [{ title: 'Call' }]);
  });

  test('an instance that was spread is refused', async () => {
    expect((await resultOf({ ...created })).content).toContain('spread Mongoose or Sequelize');
  });

  test('a toJSON that moves an include does not free its fields', async () => {
    const found = await Purchase.findOne({
      include: [{ association: 'customer', attributes: ['id', 'passwordHash', 'card'] }],
    });
    const { customer } = found.toJSON();
    found.toJSON = () => ({ buyer: customer });
    await expectShown(found, { buyer: { id: 1, card: '1111' } });
  });
});
