import { Injectable, UseGuards, UseInterceptors, UsePipes, type CallHandler } from '@nestjs/common';
import {
  AiService,
  AiTool,
  ask,
  Operation,
  type AiToolOptions,
  type AskOptions,
  type OperationStream,
} from 'toolgate';
import type { ChatMessage } from 'toolgate/chat';
import type { Setup } from '../contenders/contender.js';
import { MAX_STEPS, MODEL, type Scenario } from '../model/scenario.js';
import { dtoOf } from './dto.js';

export const PERMISSION = 'order.read';

const READ = {
  sideEffectLevel: 'READ_ONLY',
  risk: 'LOW',
  approval: 'AUTO',
  trust: 'trusted',
} as const;
const WRITE = { ...READ, sideEffectLevel: 'WRITE' } as const;

const KINDS = {
  read: READ,
  'enhanced read': READ,
  write: WRITE,
  'limited write': {
    ...WRITE,
    limits: [{ name: 'daily', per: 'tenant', windowMs: 86_400_000, max: 1e9 }],
  },
  'approved write': { sideEffectLevel: 'WRITE', risk: 'HIGH', approval: 'HUMAN_REQUIRED' },
} satisfies Record<string, Partial<AiToolOptions>>;

/** What all of a scenario's tools are. An enhanced one has a guard, a pipe and an interceptor. */
export type ToolKind = keyof typeof KINDS;

const ENHANCERS = [
  UseGuards({ canActivate: () => true }),
  UsePipes({ transform: (value: unknown) => value }),
  UseInterceptors({ intercept: (_: unknown, next: CallHandler) => next.handle() }),
];

/** A provider with an `@AiTool` method for each of the scenario's tools. */
export function toolsClass({ scenario, runTool }: Setup, kind: ToolKind): new () => object {
  @Injectable()
  class Tools {}
  for (const { name, description, parameters, governance } of scenario.tools) {
    const value = (input: unknown) => runTool(name, input);
    const method = { value, writable: true, configurable: true };
    const decorators = [
      AiTool({ description, permission: PERMISSION, ...KINDS[kind], ...governance }),
      ...(kind === 'enhanced read' ? ENHANCERS : []),
      Reflect.metadata('design:paramtypes', [dtoOf(parameters)]),
    ];
    const decorated = Reflect.decorate(decorators, Tools.prototype, name, method);
    Object.defineProperty(Tools.prototype, name, decorated);
  }
  return Tools;
}

export function assistantClass({ system, tools }: Scenario) {
  const options = { model: MODEL, tools: tools.map(({ name }) => name), maxSteps: MAX_STEPS };

  @AiService({ system })
  class Assistant {
    @Operation(options)
    answer(prompt: string, askOptions?: AskOptions): Promise<string> {
      return ask(prompt, askOptions);
    }

    @Operation(options)
    stream(prompt: string): OperationStream {
      return ask.stream(prompt);
    }

    @Operation(options)
    chat(message: ChatMessage): OperationStream {
      return ask.stream(message.text, message);
    }
  }
  return Assistant;
}
