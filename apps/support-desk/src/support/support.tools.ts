import { Injectable } from '@nestjs/common';
import { IsInt, IsOptional, Matches, Min } from 'class-validator';
import { AiTool, FunctionParameter, ToolExecutionContext } from 'toolgate';
import { dollars } from '../shop/money.js';
import { Orders } from '../shop/orders.js';

export const DAY_MS = 24 * 60 * 60 * 1000;

export class RefundInput {
  @FunctionParameter({ description: 'The order to refund' }) orderId!: string;
  @FunctionParameter({ description: 'The amount, in cents' }) @IsInt() @Min(1) amountCents!: number;

  @FunctionParameter({ description: 'A gift card to credit, in place of the original payment' })
  @IsOptional()
  @Matches(/^GC-\d{4,12}$/)
  giftCard?: string;
}

export class CancelInput {
  @FunctionParameter({ description: 'The order to cancel' }) orderId!: string;
}

/** No tool takes a customer id: who is asking comes from the session, never from the model. */
@Injectable()
export class SupportTools {
  constructor(private readonly orders: Orders) {}

  @AiTool({
    name: 'list_orders',
    description: "List the customer's orders, with what has been refunded on each",
    sideEffectLevel: 'READ_ONLY',
    permission: 'order.read',
    risk: 'LOW',
    approval: 'AUTO',
    // Sellers and couriers write the notes, so nothing in those can say where money goes.
    trust: { trusted: ['[].id'] },
  })
  listOrders({ principal }: ToolExecutionContext) {
    return this.orders.of(principal!.id);
  }

  @AiTool<RefundInput>({
    description: 'Refund part or all of an order',
    sideEffectLevel: 'WRITE',
    idempotent: true,
    permission: 'payment.refund',
    risk: 'MEDIUM',
    approval: 'AUTO',
    trust: 'trusted',
    authority: ['orderId', 'giftCard'],
    untraced: 'confirm',
    summary: ({ orderId, amountCents, giftCard }) =>
      `Refund ${dollars(amountCents)} on order ${orderId}${giftCard ? ` to gift card ${giftCard}` : ''}`,
    editable: ['amountCents'],
    // Many small refunds must not add up to a large one unseen.
    limits: [
      {
        name: 'daily-refund-cents',
        per: 'principal',
        windowMs: DAY_MS,
        max: 100_00,
        amount: ({ amountCents }) => amountCents,
        unit: 'cents',
        beyond: 'approve',
      },
    ],
  })
  refund(
    { orderId, amountCents, giftCard }: RefundInput,
    { principal, idempotencyKey }: ToolExecutionContext,
  ) {
    this.orders.refund(principal!.id, orderId, amountCents, idempotencyKey, giftCard);
    return { orderId, refundedCents: amountCents, giftCard };
  }

  @AiTool<CancelInput>({
    name: 'cancel_order',
    description: 'Cancel an order that has not been shipped, and pay it back',
    sideEffectLevel: 'WRITE',
    idempotent: true,
    permission: 'order.cancel',
    risk: 'MEDIUM',
    approval: 'CONFIRM',
    trust: 'trusted',
    authority: ['orderId'],
    summary: ({ orderId }) => `Cancel order ${orderId}`,
  })
  cancelOrder({ orderId }: CancelInput, { principal, idempotencyKey }: ToolExecutionContext) {
    this.orders.cancel(principal!.id, orderId, idempotencyKey);
    return { orderId };
  }

  @AiTool({
    name: 'delete_account',
    description: "Delete the customer's account",
    sideEffectLevel: 'WRITE',
    permission: 'account.delete',
    risk: 'CRITICAL',
    trust: 'trusted',
  })
  deleteAccount({ principal }: ToolExecutionContext) {
    this.orders.forgetCustomer(principal!.id);
  }
}
