export type { Context } from './base/context.js';
export { type ErrorCode, MeanwhileError, type StallCode } from './base/errors.js';
export type { ApprovalRequest } from './boxes/approval.js';
export type { ChatBox, NewBox } from './boxes/box.js';
export type { ToolCallId } from './boxes/call-id.js';
export type { FileChange, Preview } from './boxes/file-change.js';
export type { Question } from './boxes/question.js';
export type { CodexOptions } from './codex/process/binary.js';
export type {
  ActivityFilter,
  ActivityItem,
  ActivityOptions,
  ActivityPage,
  ActivityPageOptions,
  ActivityType,
  ApprovalItem,
  QuestionItem,
  SettledItem,
  SkippedItem,
  StalledItem,
} from './interface/activity.js';
export type { ConversationApi, RuntimeApi } from './interface/api.js';
export type * from './interface/instructions.js';
export type { ModelChoice, Models, RateLimit } from './interface/models.js';
export type * from './interface/options.js';
export type { Firing, ScheduleInfo, ScheduleListOptions, ScheduleOptions, SkipReason } from './interface/schedules.js';
export type { LeftFile, PlanUndoOptions, UndoOptions, UndoPlan, WorkspaceDiff } from './interface/undo.js';
export type { ActivityHandler } from './runtime/activity/delivery.js';
export type { SubscribeOptions, Subscription } from './runtime/activity/subscriptions.js';
export { type WebhookOptions, webhook } from './runtime/activity/webhook.js';
export type { AgentDefinition as Agent, Redact, WrappedCall } from './runtime/agents/agent.js';
export { agent, subagent } from './runtime/agents/agent.js';
export type { Conversation } from './runtime/api/conversation.js';
export { type OpenOptions, open } from './runtime/api/open.js';
export type { Runtime } from './runtime/api/runtime.js';
export type { Logger } from './runtime/environment.js';
export type { Limits } from './runtime/limits.js';
export type { CloseOptions } from './runtime/options.js';
export type { StoreSetting } from './store/setting.js';
export type { Attachment } from './tools/attachment.js';
export type { Schema } from './tools/schema.js';
export {
  type CancelContext,
  type ConversationRef,
  type DeferOptions,
  type Tool,
  type ToolContext,
  type ToolSource,
  tool,
} from './tools/tool.js';
export type {
  BoxEvent,
  BoxTime,
  ConversationEvent,
  ConversationStatus,
  OpenCall,
  Retry,
  Stall,
  StatusChange,
} from './view/events.js';
export { applyStatusChange } from './view/status-change.js';
export type { Budget, Usage, UsageReport } from './view/usage.js';
