// A Nest application on Express, with a route that asks, the console and the MCP server.
import { Controller, Get, Inject, Module, Post, type ExecutionContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ToolgateModule, type PrincipalLike } from 'toolgate';
import { ToolgateConsoleModule } from 'toolgate/console';
import { McpServerModule } from 'toolgate/mcp';
import type { Shape } from '../model/synthetic.js';
import {
  anotherCustomer,
  APPROVER,
  CUSTOMER,
  sharedOptions,
  type Variant,
} from '../toolgate/application.js';
import { assistantClass, toolsClass } from '../toolgate/classes.js';
import { fixtureOf } from '../toolgate/fixture.js';

export { cpuSoFar } from '../harness/measure.js';

const AREAS = [
  ...['runs', 'evidence', 'catalogue', 'usage', 'attention'].map((area) => `toolgate.${area}.read`),
  'toolgate.content.reveal',
  'toolgate.policy.replay',
];
const MANAGER = { ...APPROVER, permissions: [...APPROVER.permissions, ...AREAS] };

let customer = () => CUSTOMER;

function principal(context: ExecutionContext): PrincipalLike {
  const { headers } = context.switchToHttp().getRequest<{ headers: { authorization?: string } }>();
  return headers.authorization === 'manager' ? MANAGER : customer();
}

/** Starts the application, and gives its address. */
export async function open(shape: Shape, modelUrl: string, variant: Variant): Promise<string> {
  const { setup, turn } = fixtureOf(shape, modelUrl);
  const Assistant = assistantClass(setup.scenario);
  if (variant.tools === 'approved write') customer = anotherCustomer;
  const guards = [{ canActivate: () => true }];

  @Controller()
  class DeskController {
    constructor(@Inject(Assistant) private readonly assistant: InstanceType<typeof Assistant>) {}

    @Get('ping')
    ping(): string {
      return 'pong';
    }

    @Post('ask')
    ask(): Promise<string> {
      return this.assistant.answer(turn.prompt);
    }
  }

  @Module({
    imports: [
      ToolgateModule.forRoot({ ...(await sharedOptions(setup, variant)), principal }),
      ToolgateConsoleModule.forRoot({ guards }),
      McpServerModule.forRoot({ tools: setup.scenario.tools.map(({ name }) => name) }),
    ],
    controllers: [DeskController],
    providers: [toolsClass(setup, variant.tools ?? 'read'), Assistant],
  })
  class AppModule {}

  const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
  await app.listen(0, '127.0.0.1');
  return app.getUrl();
}
