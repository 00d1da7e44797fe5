import { Injectable } from '@nestjs/common';
import { IsInt, IsString, Min } from 'class-validator';
import {
  AiTool,
  ApprovalMode,
  FunctionParameter,
  RiskLevel,
  SideEffectLevel,
  ToolExecutionContext,
} from 'toolgate';
import { Bank } from './bank.js';

export class CustomerInput {
  @FunctionParameter({ description: 'The id of the customer' }) @IsString() customerId!: string;
}

export class PaymentInput extends CustomerInput {
  @FunctionParameter({ description: 'Amount in cents' }) @IsInt() @Min(1) amountCents!: number;
}

@Injectable()
export class BankTools {
  constructor(private readonly bank: Bank) {}

  @AiTool({
    name: 'customer_lookup',
    description: "Look up a customer's name and status",
    sideEffectLevel: SideEffectLevel.READ_ONLY,
    permission: 'customer.read',
    risk: RiskLevel.LOW,
    approval: ApprovalMode.AUTO,
  })
  lookUp({ customerId }: CustomerInput) {
    return this.bank.find(customerId);
  }

  @AiTool({
    name: 'account_delete',
    description: "Delete a customer's account for good",
    sideEffectLevel: SideEffectLevel.WRITE,
    permission: 'account.delete',
    risk: RiskLevel.CRITICAL,
  })
  deleteAccount({ customerId }: CustomerInput) {
    return this.bank.deleteAccount(customerId);
  }

  @AiTool({
    name: 'payment',
    description: 'Pay an amount to a customer',
    sideEffectLevel: SideEffectLevel.WRITE,
    permission: 'payment.execute',
    risk: RiskLevel.HIGH,
    approval: ApprovalMode.HUMAN_REQUIRED,
  })
  pay({ customerId, amountCents }: PaymentInput, context: ToolExecutionContext) {
    return this.bank.pay(customerId, amountCents, context.idempotencyKey);
  }
}
