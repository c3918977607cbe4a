import { MeanwhileError } from '../base/errors.js';
import type { ChatBox, NewBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { BoxTime } from '../view/events.js';
import type { Cluster, Dispatch, PostedCommand } from './cluster.js';
import type { Control } from './control.js';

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

export interface Description extends Snapshot {
  readonly id: string;
  readonly session: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** Whether a live process owns it. */
  readonly owned: boolean;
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
  /** In a cluster: the reply to each command that this change deals with, and the remote calls it queues and ends. */
  readonly replies?: ReadonlyMap<string, string>;
  readonly dispatched?: readonly Dispatch[];
  readonly recalled?: readonly ToolCallId[];
}

export interface NewConversation {
  readonly session: string;
  readonly at: number;
  readonly control: Control;
  readonly boxes: readonly TimedBox[];
}

/** The right to write one conversation. */
export interface Lease {
  readonly description: Description;
  /** The last owner did not release it. */
  readonly crashed: boolean;
  /** Durable once it resolves. Rejects with `busy`, having written nothing, if the lease has passed to another. */
  commit(change: Change): Promise<void>;
  release(): Promise<void>;
  /** In a cluster, aborted when the lease is found to have passed to another. */
  readonly lost?: AbortSignal;
  /** In a cluster, the oldest posted commands that have no reply. */
  mail?(): Promise<PostedCommand[]>;
}

export interface Page {
  readonly limit: number;
  readonly after?: { readonly updatedAt: number; readonly id: string };
}

/** What the runtime needs of a database. Only `create`, `claim`, `delete` and a lease write anything. */
export interface Store {
  readonly cluster?: Cluster;
  /** Stores a whole conversation or none of it. Returns false if the ID is taken. */
  create(id: string, conversation: NewConversation): Promise<boolean>;
  /** Rejects with `not_found`, or with `busy` while a live owner has it. */
  claim(id: string): Promise<Lease>;
  /** Rejects like `claim`, except that in a cluster it fences the owner off. */
  delete(id: string): Promise<void>;
  describe(id: string): Promise<Description | undefined>;
  /** Most recently changed first. */
  list(page: Page): Promise<Description[]>;
  /** The conversations that have work left and no live owner. */
  abandoned(): Promise<string[]>;
  /** Boxes with IDs above `after`, in order. */
  read(id: string, after: number, limit: number): Promise<TimedBox[]>;
  /** One entry of the conversation's key table. */
  readKey(id: string, key: string): Promise<string | undefined>;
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
