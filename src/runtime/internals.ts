// What the simulation and the soak need beyond the public API. They import it from here and from nowhere else, so
// moving or renaming a source file changes only this list. The package does not export it.
import type { Provider } from '../codex/provider.js';
import type { Engines } from '../engines/protocol.js';
import type { Store } from '../store/store.js';
import type { AgentDefinition } from './agents/agent.js';
import { Runtime } from './api/runtime.js';
import type { Clock } from './clock.js';
import { type Limits, LimitsSchema } from './limits.js';
import { MemoryBudget } from './memory.js';

export { type ErrorCode, MeanwhileError } from '../base/errors.js';
export type { ChatBox, NewBox } from '../boxes/box.js';
export type { ToolCallId } from '../boxes/call-id.js';
export { HeldCalls } from '../codex/adapter/held-calls.js';
export { NativeTurn } from '../codex/adapter/native-turn.js';
export { TurnEvents } from '../codex/adapter/turn-events.js';
export { CodexError } from '../codex/errors.js';
export type {
  Input,
  PastMessage,
  Provider,
  Thread,
  ThreadOptions,
  ToolCall,
  ToolResult,
  Turn,
  TurnEvent,
  TurnOptions,
} from '../codex/provider.js';
export type { ActivityRecord } from '../domain/activity.js';
export type { DeferredPhase } from '../domain/calls.js';
export type { ExchangeEnd } from '../domain/control.js';
export type { Overview } from '../domain/overview.js';
export type { Delivery, Engine, Engines, Reaction, ScriptSetup } from '../engines/protocol.js';
export type { InboxEntry } from '../state/values.js';
export type { Cluster, Hint } from '../store/cluster.js';
export { columnsOf } from '../store/overview-rows.js';
export type { CommandToPost, Posted } from '../store/posted.js';
export { PostgresStore } from '../store/postgres/store.js';
export type { Schedule, ScheduleStep, ScheduleStore } from '../store/schedules.js';
export { SqliteStore } from '../store/sqlite/store.js';
export type { Change, Description, Identity, Lease, NewConversation, Store, TimedBox } from '../store/store.js';
export { busy, notFound } from '../store/store.js';
export type { CancelContext, Tool, ToolContext, ToolSource } from '../tools/tool.js';
export type { ConversationEvent } from '../view/events.js';
export { subagent } from './agents/agent.js';
export type { Conversation } from './api/conversation.js';
export type { AgentDefinition, Clock, Runtime };
export { MemoryBudget };

/** Everything that a runtime takes from the world around it. */
export interface RuntimeParts {
  readonly store: Store;
  readonly provider: Provider;
  readonly clock: Clock;
  readonly engines?: Engines;
  readonly memory?: MemoryBudget;
  readonly agents: readonly AgentDefinition[];
  readonly limits: Partial<Limits>;
}

export function createRuntime({ agents, limits, ...parts }: RuntimeParts): Runtime {
  return new Runtime({ ...parts, limits: LimitsSchema.parse(limits) }, agents);
}
