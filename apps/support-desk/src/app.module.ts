import { Module } from '@nestjs/common';
import { PolicyConfiguration, ToolgateModule } from 'toolgate';
import { ToolgateChatModule } from 'toolgate/chat';
import { ToolgateConsoleModule } from 'toolgate/console';
import { findAccount } from './accounts/demo-accounts.js';
import { SessionGuard, type SignedInRequest } from './accounts/session.guard.js';
import { SignInController } from './accounts/sign-in.controller.js';
import { model } from './model/choose-model.js';
import { Orders } from './shop/orders.js';
import { ShopModule } from './shop/shop.module.js';
import { cancellationRule, deletionRule, refundRule } from './support/rules.js';
import { SupportAssistant } from './support/support.assistant.js';
import { SupportModule } from './support/support.module.js';

@Module({
  imports: [
    ShopModule,
    // With no `store` and `secret`, runs are kept in .toolgate/. Production needs both.
    ToolgateModule.forRootAsync({
      imports: [ShopModule],
      inject: [Orders],
      useFactory: (orders: Orders) => ({
        providers: { [model.providerName]: model.provider },
        models: { default: { model: model.id } },
        policy: PolicyConfiguration.secure({
          allowedProviders: [model.providerName],
          allowedModels: [model.id],
          allowedTools: ['list_orders', 'refund', 'cancel_order', 'delete_account'],
          allowedPermissions: ['order.read', 'order.cancel', 'payment.refund', 'account.delete'],
        }),
        rules: [refundRule(orders), cancellationRule(orders), deletionRule],
        principal: (context) => context.switchToHttp().getRequest<SignedInRequest>().user,
        reloadPrincipal: ({ id }) => findAccount(id),
      }),
    }),
    ToolgateChatModule.forRoot({
      service: SupportAssistant,
      method: 'chat',
      guards: [SessionGuard],
      imports: [SupportModule],
      // The page posts no files, and only the messages that are needed.
      maxBodyBytes: 64 * 1024,
    }),
    ToolgateConsoleModule.forRoot({ path: 'console', guards: [SessionGuard], signInUrl: '/' }),
  ],
  controllers: [SignInController],
})
export class AppModule {}
