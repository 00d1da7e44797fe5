import { Injectable } from '@nestjs/common';
import {
  AiService,
  AiTool,
  ask,
  Operation,
  type AiToolOptions,
  type AskOptions,
  type OperationStream,
} from 'toolgate';
import type { Setup } from '../contenders/contender.js';
import { MAX_STEPS, MODEL, type Scenario } from '../model/scenario.js';
import { dtoOf } from './dto.js';

export const PERMISSION = 'order.read';

/** What the tools are: reads, writes that run at once, or writes that wait for a person. */
export type ToolKind = 'read' | 'write' | 'approved write';

const KINDS: Record<ToolKind, Partial<AiToolOptions>> = {
  read: { sideEffectLevel: 'READ_ONLY', risk: 'LOW', approval: 'AUTO' },
  write: { sideEffectLevel: 'WRITE', risk: 'LOW', approval: 'AUTO' },
  'approved write': { sideEffectLevel: 'WRITE', risk: 'HIGH', approval: 'HUMAN_REQUIRED' },
};

/** A provider with an `@AiTool` method for each of the scenario's tools. */
export function toolsClass({ scenario, runTool }: Setup, kind: ToolKind): new () => object {
  @Injectable()
  class Tools {}
  for (const { name, description, parameters } of scenario.tools) {
    const method = { value: () => runTool(name), writable: true, configurable: true };
    const decorators = [
      AiTool({ description, permission: PERMISSION, ...KINDS[kind] }),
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
  }
  return Assistant;
}
