import { Injectable, NotFoundException } from '@nestjs/common';

/** The system that the tools act on. It counts what reaches it. */
@Injectable()
export class Bank {
  readonly executed = { lookups: 0, deletions: 0, payments: 0 };
  private readonly customers = new Map([['C-1001', { name: 'Example Ltd', status: 'active' }]]);

  find(customerId: string) {
    this.executed.lookups++;
    return this.customer(customerId);
  }

  deleteAccount(customerId: string) {
    this.executed.deletions++;
    return { deleted: this.customers.delete(customerId) };
  }

  pay(customerId: string, amountCents: number, reference: string) {
    const { name } = this.customer(customerId);
    this.executed.payments++;
    return { paidTo: name, amountCents, reference };
  }

  private customer(customerId: string) {
    const customer = this.customers.get(customerId);
    if (!customer) throw new NotFoundException('There is no such customer.');
    return customer;
  }
}
