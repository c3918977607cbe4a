export { type ErrorCode, MeanwhileError } from '../base/errors.js';
export { readAttachment, type StoredAttachment } from '../boxes/attachment.js';
export {
  AGENT_ATTACHMENT,
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  type BoxId,
  type ChatBox,
  type NewBox,
  SCRIPT_ATTACHMENT,
  SCRIPT_START,
  SYSTEM_MESSAGE,
  TOOL_ATTACHMENT,
  TOOL_CALL,
  TOOL_MESSAGE,
  TOOL_RESULT,
  USER_ATTACHMENT,
  USER_MESSAGE,
  WEB_SEARCH,
} from '../boxes/box.js';
export { type CallEnd, type Decision, type Ending, readCallEnd, type ScriptCounts } from '../boxes/call-end.js';
export { parseCallId, type ToolCallId } from '../boxes/call-id.js';
export { type Checkpoint, readCheckpoint } from '../boxes/checkpoint.js';
export { HistoryError } from '../boxes/ledger.js';
export { readMessageId } from '../boxes/message.js';
export { isInsideScript, readScriptStart, type ScriptStart } from '../boxes/script-boxes.js';
export {
  readToolBox,
  TOOL_CALL_HIDDEN_TYPE,
  TOOL_MESSAGE_HIDDEN_TYPE,
  TOOL_RESULT_HIDDEN_TYPE,
  TOOL_RESULT_V2_HIDDEN_TYPE,
} from '../boxes/tool-boxes.js';
export type { ResultMetadata, ToolBox, ToolOutcome } from '../boxes/tool-fields.js';
export type { Arrival } from './arrival.js';
export { codec } from './codec.js';
export {
  ConversationState,
  type PreparedMailboxFlush,
  RestartError,
  type Start,
  type Status,
} from './conversation-state.js';
export type { NativeCall } from './native-calls.js';
export type {
  BoxValue,
  Call,
  CallValue,
  InputValue,
  MalformedCall,
  ProviderValue,
  ShimOutput,
  Wait,
} from './values.js';
export {
  type ImmediateToolError,
  MALFORMED_NATIVE_CALL,
  type PreparedCall,
  type PreparedCallDisposition,
} from './wave.js';
