import type { Context } from '../base/context.js';
import { MeanwhileError } from '../base/errors.js';
import type { ChatBox, NewBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Control } from '../domain/control.js';
import type { Files } from '../domain/files.js';
import type { BoxTime, ConversationStatus } from '../view/events.js';
import type { Cluster, Dispatch, PostedCommand } from './cluster.js';

export interface TimedBox {
  readonly box: ChatBox;
  readonly time: BoxTime;
}

export interface InboxEntry {
  readonly box: NewBox;
  readonly at: number;
}

/** Everything about a conversation but its boxes, as of one transaction. */
export interface Snapshot {
  readonly control: Control;
  readonly inbox: readonly InboxEntry[];
  readonly boxCount: number;
  /** In a cluster, the messages that the owner has yet to collect: the text of a user's, and `null` for any other. */
  readonly posted?: readonly (string | null)[];
}

/** What is fixed when a conversation is made. */
export interface Origin {
  readonly agent: string;
  /** The conversation whose sub-agent it is. */
  readonly parent?: string;
  readonly forkedFrom?: { readonly id: string; readonly at: number };
}

export interface Description extends Snapshot, Origin {
  readonly id: string;
  readonly session: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** Whether a live process owns it. */
  readonly owned: boolean;
  /** Set if a part of this description could not be read, and was left out. Nothing may then be written to it. */
  readonly damage?: MeanwhileError;
}

/** One transaction of an owner. */
export interface Change {
  readonly at: number;
  readonly control: Control;
  readonly boxes: readonly TimedBox[];
  /** Empties the inbox, before `inbox` is added to it. */
  readonly drained: boolean;
  readonly inbox: readonly InboxEntry[];
  /** New entries of the conversation's key table. `keys.ts` says what it holds. */
  readonly keys: ReadonlyMap<string, string>;
  /** The pictures that `boxes` and `inbox` refer to. The conversation may have some of them already. */
  readonly files: Files;
  /** In a cluster: the reply to each command that this change deals with, and the remote calls it queues and ends. */
  readonly replies?: ReadonlyMap<string, string>;
  readonly dispatched?: readonly Dispatch[];
  readonly recalled?: readonly ToolCallId[];
}

export interface NewConversation extends Origin {
  readonly session: string;
  readonly at: number;
  /** Defaults to `at`. */
  readonly createdAt?: number;
  readonly control: Control;
  readonly boxes: readonly TimedBox[];
  readonly files: Files;
  readonly keys?: ReadonlyMap<string, string>;
}

/** The right to write one conversation. */
export interface Lease {
  readonly description: Description;
  /** The last owner did not release it. */
  readonly crashed: boolean;
  /**
   * Durable once it resolves. Rejects with `busy`, having written nothing, if the lease has passed to another. After
   * `store_failed` nothing is written either, except that in a cluster it may be. There, the next commit must be the same
   * change, which is then stored once.
   */
  commit(change: Change): Promise<void>;
  release(): Promise<void>;
  /** In a cluster, aborted when the lease is found to have passed to another. */
  readonly lost?: AbortSignal;
  /** In a cluster, the oldest posted commands that have no reply. */
  mail?(): Promise<PostedCommand[]>;
}

/** A conversation must meet every condition that is given. */
export interface Filter {
  readonly agent?: string;
  readonly state?: ConversationStatus['state'] | 'needsApproval';
  /** Each of these fields must be in its context, with an equal value. */
  readonly context?: Context;
  readonly parent?: string;
  /** Words that must all be in its title or its messages. */
  readonly query?: string;
}

export interface Page extends Filter {
  readonly limit: number;
  readonly after?: { readonly updatedAt: number; readonly id: string };
}

/** A list starts just before this time of change, so it leaves out a conversation that has it. */
export const UNLISTED_AT = Number.MAX_SAFE_INTEGER;

export interface Renaming {
  readonly id: string;
  readonly session: string;
  readonly at: number;
}

export interface Due {
  readonly id: string;
  readonly dueAt: number;
}

/** What the runtime needs of a database. Only `create`, `rename`, `claim`, `delete` and a lease write anything. */
export interface Store {
  readonly cluster?: Cluster & {
    /** A description and the posted commands that have no reply yet, oldest first, as of one moment. It claims nothing. */
    describeWithMail(id: string): Promise<{ description: Description; commands: string[] } | undefined>;
  };
  /** Stores a whole conversation or none of it. Returns false if the ID is taken. Rejects with `not_found` if its parent is gone. */
  create(id: string, conversation: NewConversation): Promise<boolean>;
  /** Gives one that has no owner and no child a new ID, session and time of change. Returns false if that ID is taken. */
  rename(id: string, to: Renaming): Promise<boolean>;
  /** Rejects with `not_found`, or with `busy` while a live owner has it. */
  claim(id: string): Promise<Lease>;
  /**
   * Deletes it with all its descendants, or none of them. Rejects like `claim`, also for a descendant, except that in a
   * cluster it fences the owners off.
   */
  delete(id: string): Promise<void>;
  describe(id: string): Promise<Description | undefined>;
  /** Most recently changed first. */
  list(page: Page): Promise<Description[]>;
  /** The conversations of these agents that have work left and no live owner. */
  abandoned(agents: readonly string[]): Promise<string[]>;
  /** The conversations of these agents that have a deadline and no live owner, earliest first. */
  due(agents: readonly string[], limit: number): Promise<Due[]>;
  /** The input and output tokens of a conversation and all its descendants. */
  tokensOfTree(id: string): Promise<number>;
  /**
   * Boxes with IDs above `after`, in order, with references in place of their pictures. It stops before the box that
   * would take the page past about `maxBytes`, unless that is the first.
   */
  read(id: string, after: number, limit: number, maxBytes?: number): Promise<TimedBox[]>;
  /** One entry of the conversation's key table. */
  readKey(id: string, key: string): Promise<string | undefined>;
  readKeys(id: string): Promise<Map<string, string>>;
  readFile(id: string, digest: string): Promise<string | undefined>;
  /** Rejects with `store_damaged` if the structure of the database's file is not sound. */
  checkFile?(): Promise<void>;
  close(): Promise<void>;
}

export function notFound(id: string): MeanwhileError {
  return new MeanwhileError('not_found', `There is no conversation ${JSON.stringify(id)}.`);
}

export function busy(id: string): MeanwhileError {
  const advice = 'Close it there, or wait until it has been idle for a while.';
  return new MeanwhileError('busy', `The conversation ${JSON.stringify(id)} is open in another runtime. ${advice}`);
}

export function tooNew(where: string, found: number, known: number): MeanwhileError {
  const problem = `${where} is in format ${found}, and this release reads formats up to ${known}.`;
  return new MeanwhileError('store_too_new', `${problem} Upgrade Meanwhile; nothing was changed.`);
}
