import { Module } from '@nestjs/common';
import { AiService, AiTool, ask, Operation, PolicyConfiguration, ToolgateModule } from 'toolgate';
import { FakeModel } from 'toolgate/testing';

console.log('Noise from the application');
setInterval(() => undefined, 1000);

class Payments {
  @AiTool({ description: 'Refund', permission: 'payment.refund', inputType: { type: 'object' } })
  refund() {}
}

@AiService()
class Assistant {
  @Operation({ model: 'm', tools: ['refund'] })
  resolve(request) {
    return ask(request);
  }
}

const policy = PolicyConfiguration.secure({
  allowedProviders: ['fake'],
  allowedModels: ['m'],
  allowedTools: ['refund'],
  allowedPermissions: ['payment.refund'],
  allowWorkflowResume: true,
});

@Module({
  imports: [ToolgateModule.forRoot({ providers: { fake: new FakeModel() }, policy })],
  providers: [Payments, Assistant],
})
export class AppModule {}
