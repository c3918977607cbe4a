export type { ShimOutput } from '../state/values.js';
export type { Usage } from '../view/usage.js';
export { type Account, Adapter } from './adapter/adapter.js';
export { CodexError } from './errors.js';
export type { CodexOptions } from './process/binary.js';
export type {
  Input,
  NativeTool,
  PastMessage,
  Thread,
  ThreadOptions,
  ToolCall,
  ToolResult,
  Turn,
  TurnEvent,
  TurnOptions,
} from './provider.js';
export {
  ASYNC_TOOL_ACKNOWLEDGEMENT,
  type BoxCodec,
  type InferOptions,
  Shim,
  type ShimEvent,
  type ShimOptions,
  type ToolCallLauncher,
  type Wave,
} from './shim/shim.js';
