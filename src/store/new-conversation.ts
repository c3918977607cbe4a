// What a conversation is made of. Both the store and its schedules can create one.
import type { ChatBox } from '../boxes/box.js';
import type { ExchangeEnd } from '../domain/control.js';
import type { Files } from '../domain/files.js';
import type { Overview } from '../domain/overview.js';
import type { BoxTime } from '../view/events.js';

export interface TimedBox {
  readonly box: ChatBox;
  readonly time: BoxTime;
}

/** An ID can be used again after a delete, and an import keeps its source's session. An incarnation is never repeated. */
export interface Identity {
  readonly id: string;
  readonly incarnation: string;
}

/** What is fixed when a conversation is made. */
export interface Origin {
  readonly agent: string;
  /** The conversation whose sub-agent it is. */
  readonly parent?: string;
  /** In a child: the agent of its root conversation. A runtime that has that agent looks after the whole tree. */
  readonly rootAgent?: string;
  readonly forkedFrom?: { readonly id: string; readonly at: number };
}

export interface NewConversation extends Origin {
  readonly incarnation: string;
  /** If it is given, a later conversation with the parent's ID does not count as the parent. */
  readonly parentIncarnation?: string;
  readonly session: string;
  readonly at: number;
  /** Defaults to `at`. */
  readonly createdAt?: number;
  readonly overview: Overview;
  readonly boxes: readonly TimedBox[];
  readonly files: Files;
  readonly keys?: ReadonlyMap<string, string>;
  readonly exchanges?: readonly ExchangeEnd[];
}
