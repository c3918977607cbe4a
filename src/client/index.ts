export type { Context } from '../base/context.js';
export { type ErrorCode, MeanwhileError, type StallCode } from '../base/errors.js';
export type { ApprovalRequest } from '../boxes/approval.js';
export { type Attachment, readAttachment, type StoredAttachment } from '../boxes/attachment.js';
export {
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  type ChatBox,
  type NewBox,
  SYSTEM_MESSAGE,
  USER_MESSAGE,
  WEB_SEARCH,
  wasStopped,
} from '../boxes/box.js';
export { type CallEnd, type Decision, type Ending, readCallEnd } from '../boxes/call-end.js';
export type { ToolCallId } from '../boxes/call-id.js';
export { type Checkpoint, readCheckpoint } from '../boxes/checkpoint.js';
export type { Question } from '../boxes/question.js';
export { readToolBox } from '../boxes/tool-boxes.js';
export type { ToolBox } from '../boxes/tool-fields.js';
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
} from '../interface/activity.js';
export type { ConversationApi, RuntimeApi } from '../interface/api.js';
export type * from '../interface/instructions.js';
export type { ModelChoice, Models, RateLimit } from '../interface/models.js';
export type * from '../interface/options.js';
export type { Schema } from '../interface/portable-schema.js';
export type { Firing, ScheduleInfo, ScheduleListOptions, ScheduleOptions, SkipReason } from '../interface/schedules.js';
export type { LeftFile, PlanUndoOptions, UndoOptions, UndoPlan, WorkspaceDiff } from '../interface/undo.js';
export type { Call, CallFile, CallResult, WholeCall } from '../view/call.js';
export type { Change, Entry } from '../view/change.js';
export { ConversationView } from '../view/conversation-view.js';
export type {
  BoxEvent,
  BoxTime,
  ConversationEvent,
  ConversationStatus,
  OpenCall,
  Retry,
  Stall,
  StatusChange,
} from '../view/events.js';
export { applyStatusChange } from '../view/status-change.js';
export { revealHidden } from '../view/text/hidden-characters.js';
export type { Budget, Usage, UsageReport } from '../view/usage.js';
export { connect } from './connect.js';
export type { ConnectOptions } from './settings.js';
