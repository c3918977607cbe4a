export type { Context } from './base/context.js';
export { type ErrorCode, MeanwhileError, type StallCode } from './base/errors.js';
export type { ChatBox, NewBox } from './boxes/box.js';
export type { ToolCallId } from './boxes/call-id.js';
export type { CodexOptions } from './codex/process/binary.js';
export type { SettingsUpdate } from './runtime/actor/commands.js';
export { agent, subagent } from './runtime/api/agent.js';
export type { AskOptions, Conversation } from './runtime/api/conversation.js';
export type { ConversationInfo, ListOptions } from './runtime/api/listing.js';
export type { SendOptions } from './runtime/api/message.js';
export { type OpenOptions, open } from './runtime/api/open.js';
export type { ConversationOptions, NewConversationOptions, Runtime } from './runtime/api/runtime.js';
export type { EventOptions } from './runtime/events/event-stream.js';
export type { AgentDefinition as Agent, WrappedCall } from './runtime/shared/agent.js';
export type { Logger } from './runtime/shared/environment.js';
export type { Limits } from './runtime/shared/limits.js';
export type { StoreSetting } from './store/setting.js';
export type { Attachment } from './tools/attachment.js';
export type { Schema } from './tools/schema.js';
export { type DeferOptions, type Tool, type ToolContext, type ToolSource, tool } from './tools/tool.js';
export type {
  BoxTime,
  ConversationEvent,
  ConversationStatus,
  OpenCall,
  Retry,
  Stall,
  StatusChange,
} from './view/events.js';
export { applyStatusChange } from './view/status-change.js';
export type { Budget, Usage } from './view/usage.js';
