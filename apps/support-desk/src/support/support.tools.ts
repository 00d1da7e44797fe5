import { Injectable } from '@nestjs/common';
import { IsInt, Min } from 'class-validator';
import { AiTool, FunctionParameter, ToolExecutionContext } from 'toolgate';
import { dollars } from '../shop/money.js';
import { Orders } from '../shop/orders.js';

export const DAY_MS = 24 * 60 * 60 * 1000;

export class RefundInput {
  @FunctionParameter({ description: 'The order to refund' }) orderId!: string;
  @FunctionParameter({ description: 'The amount, in cents' }) @IsInt() @Min(1) amountCents!: number;
}

export class CancelInput {
  @FunctionParameter({ description: 'The order to cancel' }) orderId!: string;
}

/** No tool takes a customer id: who is asking comes from the session, never from the model. */
@Injectable()
export class SupportTools {
  constructor(private readonly orders: Orders) {}

  @AiTool({
    trust: 'trusted',
    name: 'list_orders',
    description: "List the customer's orders, with what has been refunded on each",
    sideEffectLevel: 'READ_ONLY',
    permission: 'order.read',
    risk: 'LOW',
    approval: 'AUTO',
  })
  listOrders({ principal }: ToolExecutionContext) {
    return this.orders.of(principal!.id);
  }

  @AiTool<RefundInput>({
    description: 'Refund part or all of an order',
    trust: 'trusted',
    sideEffectLevel: 'WRITE',
    idempotent: true,
    permission: 'payment.refund',
    risk: 'MEDIUM',
    approval: 'AUTO',
    summary: ({ orderId, amountCents }) => `Refund ${dollars(amountCents)} on order ${orderId}`,
    editable: ['amountCents'],
    // Many small refunds must not add up to a large one unseen.
    limits: [
      {
        name: 'daily-refund-cents',
        per: 'principal',
        windowMs: DAY_MS,
        max: 100_00,
        amount: ({ amountCents }) => amountCents,
        beyond: 'approve',
      },
    ],
  })
  refund(
    { orderId, amountCents }: RefundInput,
    { principal, idempotencyKey }: ToolExecutionContext,
  ) {
    this.orders.refund(principal!.id, orderId, amountCents, idempotencyKey);
    return { orderId, refundedCents: amountCents };
  }

  @AiTool<CancelInput>({
    name: 'cancel_order',
    trust: 'trusted',
    description: 'Cancel an order that has not been shipped, and pay it back',
    sideEffectLevel: 'WRITE',
    idempotent: true,
    permission: 'order.cancel',
    risk: 'MEDIUM',
    approval: 'CONFIRM',
    summary: ({ orderId }) => `Cancel order ${orderId}`,
  })
  cancelOrder({ orderId }: CancelInput, { principal, idempotencyKey }: ToolExecutionContext) {
    this.orders.cancel(principal!.id, orderId, idempotencyKey);
    return { orderId };
  }

  @AiTool({
    trust: 'trusted',
    name: 'delete_account',
    description: "Delete the customer's account",
    sideEffectLevel: 'WRITE',
    permission: 'account.delete',
    risk: 'CRITICAL',
  })
  deleteAccount({ principal }: ToolExecutionContext) {
    this.orders.forgetCustomer(principal!.id);
  }
}
