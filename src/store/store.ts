import { randomBytes, randomUUID } from 'node:crypto';
import type { Context } from '../base/context.js';
import { MeanwhileError } from '../base/errors.js';
import { SESSION_BYTES, type ToolCallId } from '../boxes/call-id.js';
import type { ActivityRecord } from '../domain/activity.js';
import type { Control, ExchangeEnd } from '../domain/control.js';
import type { Files } from '../domain/files.js';
import { newOverview, type Overview, type Snapshot } from '../domain/overview.js';
import type { InboxEntry } from '../state/values.js';
import type { ConversationStatus } from '../view/events.js';
import type { ActivityStore } from './activity.js';
import type { Cluster, Dispatch, Hint, RemoteCall } from './cluster.js';
import type { DamageError, OnDamage } from './damage.js';
import type { Identity, NewConversation, Origin, TimedBox } from './new-conversation.js';
import type { CommandToPost, Posted, PostedCommand } from './posted.js';
import type { ScheduleStore } from './schedules.js';
import type { UsageEntry, UsageLedger } from './usage-rows.js';

export type { Identity, NewConversation, Origin, TimedBox };

export interface Description extends Snapshot, Origin, Identity {
  readonly session: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  /** Whether a live process owns it. */
  readonly owned: boolean;
  /** Set if a part of this description is damaged, and was left out. Nothing may then be written to it. */
  readonly damage?: DamageError;
}

/** One transaction of an owner. */
export interface Change {
  readonly at: number;
  readonly overview: Overview;
  readonly boxes: readonly TimedBox[];
  /** Empties the inbox, before `inbox` is added to it. */
  readonly drained: boolean;
  readonly inbox: readonly InboxEntry[];
  /** New entries of the conversation's key table. `keys.ts` says what it holds. */
  readonly keys: ReadonlyMap<string, string>;
  /** The pictures and long texts that `boxes` and `inbox` refer to. The conversation may have some of them already. */
  readonly files: Files;
  /** The exchanges that have ended. */
  readonly exchanges: readonly ExchangeEnd[];
  /** New entries of the usage ledger: what `overview` has added to the conversation's usage. */
  readonly spent?: readonly UsageEntry[];
  /** The items that it adds to the activity feed. */
  readonly activity?: readonly ActivityRecord[];
  /** The reply to each posted command that this change deals with, by its ticket. */
  readonly replies?: ReadonlyMap<string, string>;
  /** What a worker needs of each call that this change hands to one. The store does not read it. */
  readonly handedOver?: ReadonlyMap<ToolCallId, Pick<RemoteCall, 'name' | 'arguments' | 'script' | 'hooks' | 'offer'>>;
  /** In a cluster: the remote calls that it queues and ends. */
  readonly dispatched?: readonly Dispatch[];
  readonly recalled?: readonly ToolCallId[];
}

/** The right to write one conversation. */
export interface Lease {
  readonly description: Description;
  /** The last owner did not release it. */
  readonly crashed: boolean;
  /**
   * Durable once it resolves. Rejects with `busy`, having written nothing, if the lease is lost; and with
   * `key_conflict`, if a posted command has just taken one of its keys. After `store_failed` nothing is written either,
   * except that in a cluster it may be. There, the next commit must be the same change, which is then stored once.
   */
  commit(change: Change): Promise<void>;
  release(): Promise<void>;
  /** Aborted when the conversation is found to be deleted, or to have passed to another owner. */
  readonly lost: AbortSignal;
  /** The oldest posted commands that have no reply. */
  commands(): Promise<PostedCommand[]>;
}

/** A conversation must meet every condition that is given. */
export interface Filter {
  readonly agent?: string;
  readonly state?: ConversationStatus['state'] | 'needsApproval' | 'needsAnswer';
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

/** The input and output tokens of a conversation and all its descendants. */
export interface TreeTokens {
  /** All of them, with the estimates for the requests under way. */
  readonly counted: number;
  /** The part of those that deleted descendants have used. A delete adds them to the parent that is left. */
  readonly deleted: number;
}

export interface CallAddress extends Identity {
  readonly callId: ToolCallId;
}

export interface CallKeys {
  /**
   * Gives an open call the key with this digest, and does nothing for a call that has ended. Returns false if another
   * open call has taken the key with an equal `context`. Durable once it resolves.
   */
  take(digest: string, call: CallAddress, context: Context): Promise<boolean>;
  /**
   * For each context, the latest call to have the key or the token with this digest, whether or not it has ended. It looks
   * only in the conversations whose present context has the fields of `within`, and stops at `MAX_KEYED_CALLS`.
   */
  find(digest: string, within: Context): Promise<CallAddress[]>;
}

export interface Due {
  readonly id: string;
  readonly dueAt: number;
}

/**
 * What the runtime needs of a database. Only `create`, `rename`, `claim`, `post`, `delete`, `markRestored` and a lease write
 * anything. Every record has a checksum, and a read of one that fails it rejects with `store_damaged`.
 */
export interface Store {
  readonly cluster?: Cluster;
  readonly schedules: ScheduleStore;
  readonly activity: ActivityStore;
  readonly callKeys: CallKeys;
  readonly usage: UsageLedger;
  /** Stores a whole conversation or none of it. Returns false if the ID is taken. Rejects with `not_found` if its parent is gone. */
  create(id: string, conversation: NewConversation): Promise<boolean>;
  /**
   * Gives each of these conversations, which have no owner, a new ID, session and time of change. They must include all
   * their children. Returns false, and renames none, if one of the new IDs is taken.
   */
  rename(renamings: ReadonlyMap<string, Renaming>): Promise<boolean>;
  /** Rejects with `not_found`, or with `busy` while a live owner has it. */
  claim(id: string): Promise<Lease>;
  /** Deletes it with all its descendants, or none of them. Their owners lose their leases. Rejects with `not_found`. */
  delete(identity: Identity): Promise<void>;
  /** Leaves a command for the owner. Durable once it resolves. Rejects with `not_found`. */
  post(to: Identity, command: CommandToPost): Promise<Posted>;
  /** The owner's reply, once it has stored the command's effect. */
  replyTo(ticket: string): Promise<string | undefined>;
  /** Hears of commands for the conversations that are owned here and, in a cluster, of what other nodes do. */
  listen(listener: (hint: Hint) => void): void;
  describe(id: string): Promise<Description | undefined>;
  /** A description and the posted commands that have no reply yet, oldest first, as of one moment. */
  describeWithCommands(id: string): Promise<{ description: Description; commands: string[] } | undefined>;
  /** Whether the conversation has not been deleted. */
  exists(identity: Identity): Promise<boolean>;
  /** Most recently changed first. */
  list(page: Page): Promise<Description[]>;
  /** The conversations of these agents, and their descendants, that have work or commands left and no live owner. */
  abandoned(agents: readonly string[]): Promise<Identity[]>;
  /** Those of the same conversations that have a deadline and no live owner, earliest first. */
  due(agents: readonly string[], limit: number): Promise<Due[]>;
  tokensOfTree(id: string): Promise<TreeTokens>;
  /**
   * Boxes with IDs above `after`, in order, with references in place of their pictures and long texts. It stops before the box
   * that would take the page past about `maxBytes`, unless that is the first.
   */
  read(of: Identity, after: number, limit: number, maxBytes?: number): Promise<TimedBox[]>;
  /** One entry of the conversation's key table. */
  readKey(of: Identity, key: string): Promise<string | undefined>;
  readKeys(of: Identity, onDamage?: OnDamage): Promise<Map<string, string>>;
  readFile(of: Identity, digest: string): Promise<string | undefined>;
  /** The end of the exchange that holds this box, if it has ended, and then later ones. */
  readExchanges(of: Identity, boxId: number, limit: number, onDamage?: OnDamage): Promise<ExchangeEnd[]>;
  /** Rejects with `store_damaged` if the structure of the database's file is not sound. */
  checkFile?(): Promise<void>;
  /** The IDs that can still be read from a damaged file, in which a list may fail. */
  findIds?(): Promise<string[]>;
  /**
   * For a database that was put back to an earlier moment. In one transaction, every conversation gets a new incarnation
   * and loses its owner, and each with unfinished work stalls as `restored`. Every schedule is held. Returns how many
   * conversations have stalled.
   */
  markRestored?(): Promise<number>;
  close(): Promise<void>;
}

export function emptyConversation(now: number, control: Partial<Control> = {}): Omit<NewConversation, 'agent'> {
  const session = randomBytes(SESSION_BYTES).toString('hex');
  return { incarnation: randomUUID(), session, at: now, overview: newOverview(control), boxes: [], files: new Map() };
}

export function notFound(id: string): MeanwhileError {
  return new MeanwhileError('not_found', `There is no conversation ${JSON.stringify(id)}.`);
}

export function busy(id: string): MeanwhileError {
  return new MeanwhileError('busy', `The conversation ${JSON.stringify(id)} has another owner.`);
}

export function tooNew(where: string, found: number, known: number): MeanwhileError {
  const problem = `${where} is in format ${found}, and this release reads formats up to ${known}.`;
  return new MeanwhileError('store_too_new', `${problem} Upgrade Meanwhile; nothing was changed.`);
}
