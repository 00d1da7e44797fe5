export {
  FunctionParameter,
  FunctionRequest,
  type FunctionParameterOptions,
  type ParameterType,
  type ParameterValueOptions,
} from './dto/decorators.js';
export type { AnswerOf, AnswerType, InputOf, InputType } from './schema.js';
