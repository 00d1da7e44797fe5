import { Module } from '@nestjs/common';
import { PolicyConfiguration, ToolgateModule } from 'toolgate';
import { ToolgateConsoleModule } from 'toolgate/console';
import { findAccount } from './accounts/demo-accounts.js';
import { SessionGuard, type SignedInRequest } from './accounts/session.guard.js';
import { SignInController } from './accounts/sign-in.controller.js';
import { model } from './model/choose-model.js';
import { Orders } from './shop/orders.js';
import { ShopModule } from './shop/shop.module.js';
import { ChatController } from './support/chat.controller.js';
import { deletionRule, refundRule } from './support/rules.js';
import { SupportAssistant } from './support/support.assistant.js';
import { SupportTools } from './support/support.tools.js';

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
          allowedTools: ['list_orders', 'refund', 'delete_account'],
          allowedPermissions: ['order.read', 'payment.refund', 'account.delete'],
          allowWorkflowResume: true,
        }),
        rules: [refundRule(orders), deletionRule],
        principal: (context) => context.switchToHttp().getRequest<SignedInRequest>().user,
        reloadPrincipal: ({ id }) => findAccount(id),
      }),
    }),
    ToolgateConsoleModule.forRoot({ path: 'console', guards: [SessionGuard] }),
  ],
  controllers: [SignInController, ChatController],
  providers: [SupportAssistant, SupportTools],
})
export class AppModule {}
