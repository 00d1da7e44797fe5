import 'reflect-metadata';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Exclude, Expose, instanceToPlain, Transform } from 'class-transformer';
import { IsString } from 'class-validator';
import pg from 'pg';
import { Column, DataSource, Entity, ManyToOne, OneToMany, PrimaryColumn } from 'typeorm';
import { desk } from '../support/desk.js';
import { describeWith } from '../support/describe-with.js';
import { startPostgres } from '../support/postgres.js';
import { CARD, expectShown, lastFour, shownToApprover } from './audiences.js';

class Address {
  @Column() city: string;
  @Column() @Exclude() doorCode: string;
}

@Entity()
class Customer {
  @PrimaryColumn() id: number;
  @Column() @Exclude() passwordHash: string;
  @Column({ select: false }) token: string;
  @Column() @IsString() @Transform(lastFour) card: string;
  @Column(() => Address) address: Address;
  @OneToMany(() => Purchase, (purchase) => purchase.customer) purchases: Promise<object[]>;
}

@Entity()
class Purchase {
  @PrimaryColumn() id: number;
  @ManyToOne(() => Customer, { eager: true }) customer: Customer;
  @ManyToOne(() => Customer) @Exclude() reporter: Promise<Customer>;
  @ManyToOne(() => Customer) @Expose() payer: Promise<Customer>;
}

const ROW = {
  id: 1,
  passwordHash: 'hash',
  token: 'token',
  card: CARD,
  address: { city: 'Oslo', doorCode: '1234' },
};
const CUSTOMER = { id: 1, card: '1111', address: { city: 'Oslo' } };

describeWith('postgres')('TypeORM', () => {
  let postgres, source, saved;
  const purchase = () => source.manager.findOneByOrFail(Purchase, { id: 2 });

  beforeAll(async () => {
    postgres = await startPostgres({ fsync: 'off' });
    source = await new DataSource({
      type: 'postgres',
      driver: pg,
      url: postgres.url,
      entities: [Customer, Purchase],
      synchronize: true,
    }).initialize();
    saved = await source.manager.save(source.manager.create(Customer, ROW));
    await source.query(
      'insert into purchase (id, "customerId", "reporterId", "payerId") values (2, 1, 1, 1)',
    );
  });
  afterAll(async () => {
    await source?.destroy();
    await postgres.stop();
  });

  test('a saved entity hides its excluded, masked and unselected columns', async () => {
    await expectShown(saved, CUSTOMER);
  });

  test('so does an eager relation, and a lazy one that is not loaded stays so', async () => {
    await expectShown(await purchase(), { id: 2, customer: CUSTOMER });
  });

  test('a loaded lazy relation has its own name, unless it is excluded', async () => {
    const found = await purchase();
    await Promise.all([found.reporter, found.payer]);
    await expectShown(found, { id: 2, customer: CUSTOMER, payer: CUSTOMER });
  });

  test('a lazy relation that a query joined is treated alike', async () => {
    const relations = { purchases: { reporter: true } };
    const [found] = await source.manager.find(Customer, { relations, loadEagerRelations: false });
    await expectShown(found, { ...CUSTOMER, purchases: [{ id: 2 }] });
  });

  test("an approver sees all of an entity that is a tool's input", async () => {
    class Payee {
      @Column() @IsString() @Transform(lastFour, { toPlainOnly: true }) card = CARD;
      @Column({ select: false }) @IsString() iban = 'NO93';
    }
    await desk({ refund: { inputType: Payee } });
    expect(await shownToApprover(new Payee())).toEqual({ card: CARD, iban: 'NO93' });
  });

  test('a toJSON that calls instanceToPlain does not let an excluded lazy relation out', async () => {
    const [found] = await source.manager.find(Purchase, {
      relations: { reporter: true, payer: true },
    });
    Object.defineProperty(found, 'toJSON', {
      value: () => instanceToPlain(found, { excludePrefixes: ['payer'] }),
    });
    await expectShown(found, { id: 2, customer: CUSTOMER, payer: CUSTOMER });
  });
});
