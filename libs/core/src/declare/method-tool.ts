import type { ConfigurationProblem } from '../shared/errors/configuration-exception.js';
import type { InputType } from '../schema/schema.js';
import type { Class } from '../shared/types.js';
import { toolMethodsOf, type AiToolOptions } from './tool-decorators.js';
import type { ToolSecurityMetadata } from '../contracts/tool-security.js';
import { isContextType, type ToolExecutionContext } from './tool-execution-context.js';
import type { ToolDeclaration } from './tool.js';

/** A decorated method, read. The host adds `bind`, since it knows how to get an instance. */
export interface MethodTool {
  readonly method: string;
  readonly declaration: Omit<ToolDeclaration, 'bind'>;
  /** The position of the input among the parameters, or -1. */
  readonly inputIndex: number;
  /** The method's arguments, with gaps for the parameters that the host fills. */
  argumentsFor(input: unknown, context: ToolExecutionContext): unknown[];
  /** Looks the method up at each call, so that a spy or a proxy on the instance is honoured. */
  call(instance: object, args: unknown[]): unknown;
}

/** Which parameters of a method the host fills itself, such as those with Nest's decorators. */
export type HostParameters = (method: string) => readonly number[];

interface Signature {
  readonly inputIndex: number;
  readonly contextIndex: number;
  readonly inputType: InputType | undefined;
}

const SECURITY_FIELDS = [
  'risk',
  'approval',
  'managedNetworkEgress',
  'allowedHosts',
  'audit',
] as const;

/** Reads the `@AiTool` and `@FunctionCall` tools of a class, adding what is wrong to `problems`. */
export function readMethodTools(
  type: Class,
  problems: ConfigurationProblem[],
  hostParameters: HostParameters = () => [],
): MethodTool[] {
  return [...toolMethodsOf(type)].flatMap(([method, options]) => {
    const where = `${type.name}.${method}`;
    const signature = readSignature(type, method, options, hostParameters(method));
    if ('problem' in signature) {
      problems.push({ where, ...signature });
      return [];
    }
    const { inputIndex, contextIndex, inputType } = signature;
    const ignored = SECURITY_FIELDS.filter((field) => options[field] !== undefined);
    const hasMetadata = options.permission !== undefined;
    if (!hasMetadata && (options.approval ?? 'AUTO') !== 'AUTO') {
      problems.push({
        where,
        problem: 'It asks for approval, which cannot apply to a tool with no permission.',
        remedy: 'Give it a permission.',
      });
    }
    return {
      method,
      inputIndex,
      declaration: {
        name: options.name ?? method,
        where,
        inputType,
        options,
        declaredBy: 'decorator',
        security: hasMetadata ? (options as ToolSecurityMetadata) : undefined,
        warnings:
          hasMetadata || ignored.length === 0
            ? []
            : [
                `It has no permission, and so no security metadata: ${ignored.join(', ')} cannot apply.`,
              ],
      },
      call: (instance, args) => Reflect.apply(Reflect.get(instance, method), instance, args),
      argumentsFor(input, context) {
        const args: unknown[] = [];
        if (inputIndex >= 0) args[inputIndex] = input;
        if (contextIndex >= 0) args[contextIndex] = context;
        return args;
      },
    };
  });
}

function readSignature(
  type: Class,
  method: string,
  options: AiToolOptions<unknown>,
  hosted: readonly number[],
): Omit<ConfigurationProblem, 'where'> | Signature {
  const handler: unknown = type.prototype[method];
  if (typeof handler !== 'function') {
    return { problem: 'It is not an instance method.', remedy: 'Declare the tool as one.' };
  }
  const reflected: unknown[] | undefined = Reflect.getMetadata(
    'design:paramtypes',
    type.prototype,
    method,
  );
  if (!reflected && handler.length > hosted.length && !options.inputType) {
    return {
      problem: 'TypeScript did not record the types of its parameters.',
      remedy:
        'Give the tool an inputType, or put @FunctionRequest() on the parameter with emitDecoratorMetadata on.',
    };
  }
  const types =
    reflected ?? Array.from({ length: Math.max(handler.length, options.inputType ? 2 : 0) });
  const open = [...types.keys()].filter((index) => !hosted.includes(index));
  // `import type { ToolExecutionContext }` erases the class, leaving only its position to go by.
  const erased =
    open.length === 2 && [Object, Function, undefined].includes(types[open[1]!] as never);
  const contextIndex =
    open.find((index) => isContextType(types[index])) ?? (erased ? open[1]! : -1);
  const inputs = open.filter((index) => index !== contextIndex);
  if (inputs.length > 1) {
    return {
      problem: `It has ${inputs.length} input parameters.`,
      remedy: 'Take one DTO that holds them all and, optionally, the ToolExecutionContext.',
    };
  }
  const inputIndex = inputs[0] ?? -1;
  const reflectedInput = inputIndex < 0 ? undefined : ((types[inputIndex] ?? Object) as InputType);
  return { inputIndex, contextIndex, inputType: options.inputType ?? reflectedInput };
}
