import {
  Body,
  Controller,
  Headers,
  Injectable,
  Module,
  Param,
  Post,
  Query,
  Sse,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  AiService,
  AiTool,
  Approvals,
  ask,
  Operation,
  PolicyConfiguration,
  Runs,
  ToolgateModule,
  ToolResult,
} from 'toolgate';
import { isWrite, readsAsError, SYSTEM, TOOLS } from './recording.js';

const names = TOOLS.map(({ name }) => name);

/** Stands in for the airline: it notes each call, and gives the next recorded result. */
@Injectable()
export class Backend {
  calls = [];
  results = [];
  /** Reports a write's "Error" as a failure, where the recording returns it like any result. */
  reportsFailures = false;
}

@Injectable()
class AirlineTools {
  constructor(readonly backend: Backend) {}
}

for (const { name, description, parameters } of TOOLS) {
  const { prototype } = AirlineTools;
  prototype[name] = function (input, context) {
    this.backend.calls.push({ name, input, caller: context.principal.id });
    const result = this.backend.results.shift();
    const fails = this.backend.reportsFailures && isWrite(name) && readsAsError(result);
    return fails ? ToolResult.PermanentFailure(result) : result;
  };
  const security = isWrite(name)
    ? { sideEffectLevel: 'WRITE', permission: 'booking.change' }
    : { sideEffectLevel: 'READ_ONLY', permission: 'booking.read', risk: 'LOW', approval: 'AUTO' };
  AiTool({ description, inputType: parameters, ...security })(prototype, name);
}

@AiService({ system: SYSTEM })
class Agent {
  @Operation({ tools: names })
  reply(text: string, conversationId?: string): Promise<string> {
    return ask(text, { conversationId });
  }

  @Operation({ tools: names })
  stream(text: string) {
    return ask.stream(text);
  }
}

@Controller()
class AirlineController {
  constructor(
    private readonly agent: Agent,
    private readonly approvals: Approvals,
    private readonly runs: Runs,
  ) {}

  @Post('reply')
  async reply(@Body() { text, conversationId }) {
    return { result: await this.agent.reply(text, conversationId) };
  }

  @Post('runs/:id')
  async resume(@Param('id') id: string) {
    return { result: await this.runs.resume(id) };
  }

  @Sse('reply')
  stream(@Query('text') text: string) {
    return this.agent.stream(text);
  }

  @Sse('runs/:id')
  streamResumed(@Param('id') id: string) {
    return this.runs.stream(id);
  }

  @Post('confirmations/:id')
  confirm(@Param('id') id: string, @Headers('x-customer') customer: string) {
    return this.approvals.confirm(id, { by: { id: customer, permissions: [] } });
  }

  @Post('approvals/:id')
  approve(@Param('id') id: string) {
    const approver = { id: 'supervisor', permissions: ['booking.change:approve'] };
    return this.approvals.approve(id, { approver });
  }
}

/** The airline's application, listening on a loopback port. */
export async function startAirline(provider, model) {
  @Module({
    imports: [
      ToolgateModule.forRoot({
        providers: { wire: provider },
        models: { default: { model } },
        policy: PolicyConfiguration.secure({
          allowedProviders: ['wire'],
          allowedModels: [model],
          allowedTools: names,
          allowedPermissions: ['booking.read', 'booking.change'],
          allowWorkflowResume: true,
        }),
        // Each resume is the replay's own, so that it sees all of the run's events.
        recovery: false,
        principal: (context) => ({
          id: context.switchToHttp().getRequest().headers['x-customer'],
          permissions: ['booking.read', 'booking.change'],
        }),
      }),
    ],
    controllers: [AirlineController],
    providers: [Backend, AirlineTools, Agent],
  })
  class AirlineModule {}

  const app = await NestFactory.create(AirlineModule, { logger: ['error'], abortOnError: false });
  await app.listen(0, '127.0.0.1');
  return app;
}
