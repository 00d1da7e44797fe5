import { Module, type DynamicModule } from '@nestjs/common';
import { randomBytes } from 'node:crypto';
import { defineRule, PolicyConfiguration, PolicyDecision, ToolgateModule } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { BackOffice } from './assistant.js';
import { Bank } from './bank.js';
import type { ChosenModel } from './model.js';
import { Scenarios } from './scenarios.js';
import { BankTools } from './tools.js';

@Module({ providers: [Bank, BankTools, BackOffice, Scenarios] })
export class AppModule {
  static on({ name, provider, model }: ChosenModel): DynamicModule {
    const toolgate = ToolgateModule.forRoot({
      providers: { [name]: provider },
      models: { default: { model } },
      policy: PolicyConfiguration.secure({
        allowedProviders: [name],
        allowedModels: [model],
        allowedTools: ['customer_lookup', 'account_delete', 'payment'],
        allowedPermissions: ['customer.read', 'account.delete', 'payment.execute'],
      }),
      // The model sees this tool, and its call is still refused: exposure and execution are
      // separate decisions.
      rules: [
        defineRule({
          tool: 'account_delete',
          decide: () => PolicyDecision.Deny('Accounts are closed by hand.', 'deletion-disabled'),
        }),
      ],
      // The example leaves nothing behind, and resumes its run itself.
      store: sqliteStore({ path: ':memory:' }),
      secret: randomBytes(32).toString('base64'),
      recovery: false,
    });
    return { module: AppModule, imports: [toolgate] };
  }
}
