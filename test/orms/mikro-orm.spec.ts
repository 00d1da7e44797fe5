import 'reflect-metadata';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import orm from '@mikro-orm/postgresql';
import { Exclude, Expose, Transform } from 'class-transformer';
import { describeWith } from '../support/describe-with.js';
import { startPostgres } from '../support/postgres.js';
import { CARD, expectShown, lastFour, resultOf } from './audiences.js';

const { Collection, Embeddable, Embedded, Entity, ManyToOne, MikroORM } = orm;
const { OneToMany, PrimaryKey, Property } = orm;

@Embeddable()
class Address {
  @Property() city: string;
  @Property() @Exclude() doorCode: string;
}

@Entity()
class Customer {
  @PrimaryKey() id: number;
  @Property({ serializedName: 'password' }) @Exclude() passwordHash: string;
  @Property({ hidden: true }) token: string;
  @Property() @Transform(lastFour) card: string;
  @Embedded(() => Address) address: Address;
  @OneToMany(() => Purchase, 'customer') purchases = new Collection(this);
}

@Entity()
class Purchase {
  @PrimaryKey() id: number;
  @Property() @Exclude() margin: number;
  @ManyToOne(() => Customer, { ref: true }) customer: object;
  @ManyToOne(() => Customer, { serializedName: 'paidBy', nullable: true }) payer: Customer;
}

@Exclude()
@Entity()
class Shop {
  @PrimaryKey() @Expose() id: number;
  @Property({ hidden: true }) @Expose() apiKey: string;
  @Property() notes: string;
  @ManyToOne(() => Customer, { ref: true, eager: true }) @Expose() owner: object;
}

const CUSTOMER = { id: 1, card: '1111', address: { city: 'Oslo' } };

describeWith('postgres')('MikroORM', () => {
  let postgres, mikro;
  const find = (type, populate = []) => mikro.em.fork().findOneOrFail(type, 1, { populate });

  beforeAll(async () => {
    postgres = await startPostgres({ fsync: 'off' });
    const entities = [Address, Customer, Purchase, Shop];
    mikro = await MikroORM.init({ clientUrl: await postgres.createDatabase(), entities });
    await mikro.schema.createSchema();
    const em = mikro.em.fork();
    const address = { city: 'Oslo', doorCode: '1234' };
    const row = { id: 1, passwordHash: 'hash', token: 'token', card: CARD, address };
    const customer = em.create(Customer, row);
    em.create(Purchase, { id: 1, margin: 30, customer, payer: customer });
    em.create(Shop, { id: 1, apiKey: 'key', notes: 'private', owner: customer });
    await em.flush();
  });
  afterAll(async () => {
    await mikro?.close();
    await postgres.stop();
  });

  test('an entity hides what is excluded, masked or hidden, under whichever name', async () => {
    await expectShown(await find(Customer), CUSTOMER);
  });

  test('so do populated references and collections', async () => {
    await expectShown(await find(Purchase, ['customer']), { id: 1, customer: CUSTOMER, paidBy: 1 });
    await expectShown(await find(Purchase, ['payer']), { id: 1, customer: 1, paidBy: CUSTOMER });
    await expectShown(await find(Customer, ['purchases']), {
      ...CUSTOMER,
      purchases: [{ id: 1, customer: 1, paidBy: 1 }],
    });
  });

  test('and an eager reference of a class that shows only what it exposes', async () => {
    const { content } = await resultOf(await find(Shop));
    expect(JSON.parse(content).value).toEqual({ id: 1, owner: CUSTOMER });
  });

  test('a reference or a collection by itself gives what has been loaded', async () => {
    const { customer } = await find(Purchase);
    await expectShown(customer, { id: 1 });
    const { purchases } = await customer.load();
    await expectShown(customer, CUSTOMER);
    expect(await resultOf(purchases)).toMatchObject({
      isError: true,
      content: expect.stringContaining('not loaded'),
    });
    await expectShown(await purchases.init(), [{ id: 1, customer: 1, paidBy: 1 }]);
  });
});
