import type { Provider } from '../codex/provider.js';
import type { Engines } from '../engines/protocol.js';
import type { Store } from '../store/store.js';
import type { Agents } from './agents/agents.js';
import type { Clock } from './clock.js';
import type { Limits } from './limits.js';
import type { MemoryBudget } from './memory.js';

/** The part of pino's logger that the runtime uses. Log entries never hold a conversation's text. */
export interface Logger {
  /** Logs an ordinary event, with its details in `fields`. */
  info(fields: object, message: string): void;
  /** Logs a failure, with its details in `fields`. */
  warn(fields: object, message: string): void;
}

/** What all the conversations of a runtime share. */
export interface Environment {
  readonly store: Store;
  readonly provider: Provider;
  readonly clock: Clock;
  readonly engines: Engines;
  readonly memory: MemoryBudget;
  readonly agents: Agents;
  readonly limits: Limits;
  readonly logger?: Logger;
  /** The folder of the workspaces' snapshots. Without one, no change to a file can be undone. */
  readonly snapshots?: string;
  /** It holds a folder for each conversation's sandbox. Without one, a conversation's commands share nothing. */
  readonly sandboxes?: string;
}
