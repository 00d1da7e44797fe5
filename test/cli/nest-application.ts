import { Module } from '@nestjs/common';
import {
  AiService,
  AiTool,
  always,
  ask,
  Operation,
  PolicyConfiguration,
  PolicyDecision,
  ToolgateModule,
} from 'toolgate';
import { FakeModel } from 'toolgate/testing';

console.log('Noise from the application');
setInterval(() => undefined, 1000);

class Payments {
  @AiTool({ description: 'Refund', permission: 'payment.refund', inputType: { type: 'object' } })
  refund() {}
}

const unattended = {
  description: 'Help',
  permission: 'desk',
  risk: 'LOW',
  approval: 'AUTO',
  inputType: { type: 'object' },
  trust: 'trusted',
} as const;

class Desk {
  @AiTool({ ...unattended, sideEffectLevel: 'READ_ONLY', trust: { trusted: ['id'] } })
  ticket() {}

  @AiTool({
    ...unattended,
    sideEffectLevel: 'READ_ONLY',
    trust: 'untrusted',
    managedNetworkEgress: 'ALLOW',
  })
  browse() {}

  @AiTool({ ...unattended, authority: ['to[]'], untraced: 'deny' })
  mail() {}

  @AiTool({
    ...unattended,
    authority: [],
    limits: [{ name: 'notes', per: 'tenant', windowMs: 60_000, max: 5 }],
  })
  note() {}

  @AiTool({ ...unattended, approval: 'CONFIRM' })
  close() {}

  @AiTool({ ...unattended, trust: 'untrusted' })
  forbidden() {}
}

@AiService()
class Assistant {
  @Operation({ model: 'm', tools: ['refund'] })
  resolve(request) {
    return ask(request);
  }

  @Operation({ model: 'm', tools: ['ticket', 'browse', 'mail', 'note', 'close', 'forbidden'] })
  triage(request) {
    return ask(request);
  }
}

const policy = PolicyConfiguration.secure({
  allowedProviders: ['fake'],
  allowedModels: ['m'],
  allowedTools: ['refund', 'ticket', 'browse', 'mail', 'note', 'close'],
  allowedPermissions: ['payment.refund', 'desk'],
});

const rules = [
  {
    name: 'Two eyes',
    tool: 'refund',
    decide: always(PolicyDecision.RequireApproval({ quorum: 2 })),
  },
  { name: 'Own domain', description: 'Denies mail to outsiders.', tool: 'mail', decide() {} },
];

@Module({
  imports: [ToolgateModule.forRoot({ providers: { fake: new FakeModel() }, policy, rules })],
  providers: [Payments, Desk, Assistant],
})
export class AppModule {}
