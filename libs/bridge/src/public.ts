export type { BridgeReply } from './bridge-reply.js';
export type { BridgeCall, InvalidCall } from './calls.js';
export { FunctionBridge, type SelectOptions } from './function-bridge.js';
export type { ApiSelection, FunctionSelection, ParseOptions } from './selection.js';
export type { BridgeApi } from './wire-types.js';
