import 'reflect-metadata';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Prop, raw, Schema, SchemaFactory, Virtual } from '@nestjs/mongoose';
import { Exclude, Expose, Transform } from 'class-transformer';
import mongoose from 'mongoose';
import { describeWith } from '../support/describe-with.js';
import { startMongo } from '../support/mongo.js';
import { CARD, expectShown, lastFour, resultOf, shownToApprover } from './audiences.js';

const { ObjectId } = mongoose.Schema.Types;
const options = { versionKey: false } as const;

@Schema({ _id: false })
class Address {
  @Prop() city: string;
  @Prop() @Exclude() doorCode: string;
}
const AddressSchema = SchemaFactory.createForClass(Address);

@Schema()
class Login {
  @Prop() user: string;
  @Prop() @Exclude() pin: string;
}

@Schema(options)
class Person {
  @Prop() @Exclude() passwordHash: string;
}

@Schema({ ...options, id: false, toJSON: { virtuals: true } })
class Customer extends Person {
  @Prop({ select: false }) token: string;
  @Prop() @Transform(lastFour) card: string;
  @Prop({ _id: false }) login: Login;
  @Prop(raw({ hint: String, salt: { type: String, select: false } })) auth: object;
  @Prop({ type: AddressSchema }) home: Address;
  @Prop([Address]) former: Address[];
  @Prop({ type: Map, of: AddressSchema }) sites: Map<string, Address>;
  @Virtual({ options: { ref: 'Purchase', localField: '_id', foreignField: 'customer' } })
  declare purchases: object[];
}

@Schema(options)
class Purchase {
  @Prop() @Exclude() margin: number;
  @Prop({ type: ObjectId, ref: 'Client' }) customer: Customer;
}

@Schema(options)
class GiftPurchase {
  @Prop() @Exclude() voucher: string;
}

@Exclude()
@Schema(options)
class Note {
  @Prop() @Expose() title: string;
  @Prop() body: string;
}

@Schema(options)
class Vendor {
  @Prop() name: string;
  @Prop() phone: string;
}

@Schema(options)
class Witness {
  @Prop() name: string;
  @Prop() @Exclude() phone: string;
}

const [ID, PURCHASE_ID] = ['a', 'b'].map((digit) => digit.repeat(24));
const address = { city: 'Oslo', doorCode: '1234' };
const CITY = { city: 'Oslo' };
const CUSTOMER = {
  _id: ID,
  card: '1111',
  login: { user: 'kim' },
  auth: { hint: 'cat' },
  home: CITY,
  former: [CITY],
  sites: { work: CITY },
};

describeWith('mongo')('Mongoose', () => {
  let mongo, connection, Customers, Purchases, created;
  const modelOf = (type, name = type.name) =>
    connection.model(name, SchemaFactory.createForClass(type));

  beforeAll(async () => {
    mongo = await startMongo();
    connection = await mongoose.createConnection(mongo.url).asPromise();
    // A model need not have its class's name.
    Customers = modelOf(Customer, 'Client');
    Purchases = modelOf(Purchase);
    created = await Customers.create({
      _id: ID,
      passwordHash: 'hash',
      token: 'token',
      card: CARD,
      login: { user: 'kim', pin: '0000' },
      auth: { hint: 'cat', salt: 'salt' },
      home: address,
      former: [address],
      sites: { work: address },
    });
    await Purchases.create({ _id: PURCHASE_ID, margin: 30, customer: ID });
  });
  afterAll(async () => {
    await connection?.close();
    await mongo.stop();
  });

  test('a document hides what is excluded, masked or unselected, in subdocuments too', async () => {
    await expectShown(created, CUSTOMER);
    await expectShown(await Customers.find(), [CUSTOMER]);
    await expectShown(
      [created.home, created.former, created.sites],
      [CITY, [CITY], { work: CITY }],
    );
  });

  test('so do parts that are taken out of their document', async () => {
    await expectShown([created.login, created.auth], [{ user: 'kim' }, { hint: 'cat' }]);
  });

  test('an approver sees all of an input that only looks like a lean document', async () => {
    const input = { _id: ID, margin: 30 };
    expect(await shownToApprover(input)).toEqual(input);
  });

  test('a document that was spread is refused', async () => {
    expect((await resultOf({ ...created })).content).toContain('spread Mongoose');
  });

  test.each([false, true])('populated documents do (lean: %s)', async (lean) => {
    const expected = { _id: PURCHASE_ID, customer: CUSTOMER };
    await expectShown(await Purchases.findOne().populate('customer').lean(lean), expected);
    const mixed = Purchases.findOne().populate({ path: 'customer', options: { lean } });
    await expectShown(await mixed, expected);
    await expectShown(await Customers.findOne().populate('purchases').lean(lean), {
      ...CUSTOMER,
      purchases: [{ _id: PURCHASE_ID, customer: ID }],
    });
  });

  test('so do lean documents, projections, aggregations and toObject()', async () => {
    await expectShown(await Customers.find().lean(), [CUSTOMER]);
    await expectShown(await Customers.findOne().select('passwordHash').lean(), { _id: ID });
    await expectShown(await Customers.aggregate([{ $set: { n: 1 } }]), [{ ...CUSTOMER, n: 1 }]);
    await expectShown(created.toObject(), CUSTOMER);
    const totals = Purchases.aggregate([{ $group: { _id: 'all', count: { $sum: 1 } } }]);
    await expectShown(await totals, [{ _id: 'all', count: 1 }]);
  });

  test("a discriminator obeys its own class and its base's", async () => {
    const Gifts = Purchases.discriminator('Gift', SchemaFactory.createForClass(GiftPurchase));
    await expectShown(new Gifts({ _id: ID, margin: 1, voucher: 'v' }), { _id: ID, __t: 'Gift' });
  });

  test('an excluded class shows only what it exposes', async () => {
    const note = new (modelOf(Note))({ title: 'Call', body: 'private' });
    await expectShown([note, note.toObject()], [{ title: 'Call' }, { title: 'Call' }]);
  });

  test('classes of one shape are told apart, and a lean document of either is refused', async () => {
    const row = { _id: ID, name: 'Kim', phone: '555' };
    const [vendor, witness] = [modelOf(Vendor, 'A'), modelOf(Witness, 'B')].map((m) => new m(row));
    await expectShown([vendor, witness], [row, { _id: ID, name: 'Kim' }]);
    expect(await resultOf(witness.toObject())).toMatchObject({
      isError: true,
      content: expect.stringContaining('"phone" of a lean Mongoose document'),
    });
  });

  test('a schema written by hand obeys the class that its model is named after', async () => {
    class Admin {
      @Exclude() key: string;
    }
    const Admins = connection.model('Admin', new mongoose.Schema({ key: String }).loadClass(Admin));
    await expectShown(new Admins({ _id: ID, key: 'secret' }), { _id: ID });
  });
});
