import {
  Controller,
  Inject,
  Injectable,
  Module,
  Post,
  Scope,
  UseGuards,
  UseInterceptors,
  UsePipes,
  type CallHandler,
  type ExecutionContext,
} from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { Type } from 'class-transformer';
import { IsInt, IsString, Min, ValidateNested } from 'class-validator';
import { map } from 'rxjs';
import {
  AiService,
  AiTool,
  ask,
  FunctionParameter,
  Operation,
  PolicyConfiguration,
  ToolgateModule,
  type Principal,
} from 'toolgate';
import { OpenAiProvider } from 'toolgate/openai';

class Amount {
  @IsInt() @Min(1) cents!: number;
}

class RefundInput {
  @FunctionParameter({ description: 'The order' }) @IsString() orderId!: string;
  @ValidateNested() @Type(() => Amount) amount!: Amount;
}

@Injectable()
class NotBannedGuard {
  canActivate(context: ExecutionContext) {
    return context.switchToHttp().getRequest<{ user: Principal }>().user.id !== 'banned';
  }
}

@Injectable()
class UpperCasePipe {
  transform(input: RefundInput) {
    return { orderId: input.orderId.toUpperCase(), amount: input.amount };
  }
}

@Injectable()
class ReceiptInterceptor {
  intercept(_context: ExecutionContext, next: CallHandler<string>) {
    return next.handle().pipe(map((text) => `Receipt: ${text}`));
  }
}

@Injectable({ scope: Scope.REQUEST })
class PaymentTools {
  constructor(@Inject(REQUEST) private readonly request: { user: Principal }) {}

  @AiTool({
    trust: 'trusted',
    description: 'Refund an order',
    sideEffectLevel: 'WRITE',
    permission: 'payment.refund',
    risk: 'LOW',
    approval: 'AUTO',
  })
  @UseGuards(NotBannedGuard)
  @UsePipes(UpperCasePipe)
  @UseInterceptors(ReceiptInterceptor)
  refund({ orderId, amount }: RefundInput) {
    return `${amount.cents} on ${orderId} for ${this.request.user.id}`;
  }
}

@AiService()
export class SupportAssistant {
  @Operation({ model: 'gpt-5.5', tools: ['refund'] })
  resolve(request: string): Promise<string> {
    return ask(request);
  }
}

@Controller()
class SupportController {
  constructor(private readonly assistant: SupportAssistant) {}

  @Post()
  resolve() {
    return this.assistant.resolve('Refund my order');
  }
}

@Module({
  imports: [
    ToolgateModule.forRoot({
      providers: { openai: new OpenAiProvider() },
      policy: PolicyConfiguration.secure({
        allowedProviders: ['openai'],
        allowedModels: ['gpt-5.5'],
        allowedTools: ['refund'],
        allowedPermissions: ['payment.refund'],
      }),
      principal: (context) => ({
        id: context.switchToHttp().getRequest().headers['x-user'],
        permissions: ['payment.refund'],
      }),
    }),
  ],
  controllers: [SupportController],
  providers: [PaymentTools, SupportAssistant],
})
export class AppModule {}
