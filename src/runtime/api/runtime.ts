import { z } from 'zod';
import { type Context, checkSameContext } from '../../base/context.js';
import { MeanwhileError } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { About } from '../../interface/about.js';
import type { ActivityItem, ActivityOptions, ActivityPage, ActivityPageOptions } from '../../interface/activity.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { GivenInstructions, InstructionsOptions } from '../../interface/instructions.js';
import type {
  CallOutcome,
  ConversationInfo,
  ConversationOptions,
  EventOptions,
  ExportedText,
  HistoryOptions,
  ListOptions,
  NewConversationOptions,
  ResolveOptions,
  UsageOptions,
} from '../../interface/options.js';
import type { ScheduleInfo, ScheduleListOptions, ScheduleOptions, SchedulesApi } from '../../interface/schedules.js';
import { instructionsAt } from '../../store/given-instructions.js';
import { readWholeBoxes } from '../../store/pages.js';
import type { CallAddress, Description } from '../../store/store.js';
import { emptyConversation, notFound } from '../../store/store.js';
import type { BoxEvent, ConversationEvent } from '../../view/events.js';
import type { UsageReport } from '../../view/usage.js';
import type { ActivityHandler } from '../activity/delivery.js';
import type { SubscribeOptions, Subscription } from '../activity/subscriptions.js';
import { closedError } from '../actor/actors.js';
import type { AgentDefinition } from '../agents/agent.js';
import {
  Count,
  checkContext,
  checkId,
  checkSameAgent,
  contextToMatch,
  EventArguments,
  parseArgument,
} from '../arguments.js';
import { callNamedBy } from '../calls/call-keys.js';
import { callOfToken } from '../calls/call-tokens.js';
import type { Environment } from '../environment.js';
import { historyPage } from '../events/event-stream.js';
import type { Feed, Sees } from '../events/feed.js';
import { CloseArguments, type CloseOptions } from '../options.js';
import { type ScheduleRules, Schedules } from '../schedules/schedules.js';
import { Copy, fork } from '../transfer/copy.js';
import { exportOf } from '../transfer/export.js';
import { importFrom } from '../transfer/import.js';
import type { Assembly, RuntimeDependencies } from './assembly.js';
import { assemble } from './assembly.js';
import { Conversation } from './conversation.js';
import { Hosting } from './hosting.js';
import { infoOf, pageOf, readPage } from './listing.js';
import { NewArguments, withOptions } from './new-conversation.js';
import { usageQueryOf } from './usage-query.js';

const OpenArguments = NewArguments.extend({ create: z.boolean().default(true), resume: z.boolean().default(true) });
const ReadArguments = z.strictObject({ after: Count.default(0), limit: Count.default(Number.MAX_SAFE_INTEGER) });
const ExportArguments = z.strictObject({ full: z.boolean().default(true) });
const InstructionsArguments = z.strictObject({ at: Count.min(1).optional() });
const ResolveArguments = z.strictObject({ context: z.unknown().optional() });
const ForkArguments = z.strictObject({ at: Count.optional() });

/** Any number of conversations on one store and one Codex process. Get one from `open`. */
export class Runtime implements RuntimeApi {
  readonly #parts: Assembly;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(dependencies: RuntimeDependencies, agents: readonly AgentDefinition[]) {
    this.#parts = assemble(dependencies, agents);
  }

  /**
   * Opens a conversation and resumes its unfinished work. It is created if need be, unless `create` is false. Rejects with
   * `unknown_agent` if this runtime lacks its agent. If another process owns it, the handle's commands go to that one.
   */
  async conversation(id: string, options: ConversationOptions = {}): Promise<Conversation> {
    const { create, resume, ...given } = parseArgument('options', OpenArguments, options);
    const { store, agents, limits } = this.#open();
    const { actors, router } = this.#parts;
    // A server opens it like this for each request, and a description would read all its queued input each time.
    const loaded = !resume && given.agent === undefined && given.context === undefined ? actors.find(id) : undefined;
    if (loaded && (await store.exists(loaded.feed))) return new Conversation(this.#parts, loaded.feed);
    let description = await store.describe(checkId(id));
    if (!description && create) {
      await this.create(id, given as NewConversationOptions);
      description = await store.describe(id);
    }
    if (!description) throw notFound(id);
    if (description.damage) throw description.damage;
    if (given.context !== undefined) {
      checkContext(given.context, limits.contextChars);
      // As it was given, because a field that is `undefined` must not match another tenant's value.
      checkSameContext(id, given.context as Context, description.control.settings.context);
    }
    if (given.agent !== undefined && given.agent !== description.agent) agents.get(given.agent);
    checkSameAgent(description, given.agent);
    agents.of(description);
    if (!resume) return new Conversation(this.#parts, await this.#view(description));
    const feed = await router.open(description);
    // Opening does not wait for an owner, and so does not fail with its load.
    if (feed.fault?.code === 'store_damaged' || feed.fault?.code === 'limit_exceeded')
      throw new MeanwhileError(feed.fault.code, feed.fault.message);
    return new Conversation(this.#parts, feed);
  }

  /**
   * Resumes every conversation of this runtime's agents that has work left and no owner, and returns their IDs. One that
   * fails is skipped. From then on, it wakes each parked conversation at its deadline, and takes over the work of any
   * process that dies or closes, and fires its agents' schedules. With PostgreSQL it takes only as many as it has room for.
   */
  async resumeAll(): Promise<string[]> {
    this.#open();
    return this.#parts.router.resumeAll().finally(() => this.#parts.scheduleLoop.fireAll());
  }

  /**
   * Creates a schedule, or replaces the one with this ID. It is safe to call at every start: a firing that is due still
   * happens, and none happens again. Schedules fire in any runtime that has their agent and has called `resumeAll`.
   */
  async schedule(id: string, options: ScheduleOptions): Promise<ScheduleInfo> {
    const schedule = await this.schedulesUnder().schedule(id, options);
    this.#parts.scheduleLoop.wake();
    return schedule;
  }

  /** The schedules with their last and next firing, in the order of their IDs. */
  async schedules(options?: ScheduleListOptions): Promise<ScheduleInfo[]> {
    return this.schedulesUnder().schedules(options);
  }

  /** Removes a schedule. The work that it has started goes on. Returns false if there was none. */
  async unschedule(id: string): Promise<boolean> {
    const wasThere = await this.schedulesUnder().unschedule(id);
    this.#parts.scheduleLoop.wake();
    return wasThere;
  }

  /**
   * Lets a schedule that is held after a restore fire again, from its next time. A time that has passed is skipped,
   * because it may have fired after the backup was made. Returns false if there was no such schedule to release.
   */
  async releaseSchedule(id: string): Promise<boolean> {
    return this.schedulesUnder().releaseSchedule(id);
  }

  /**
   * The schedules, for a caller who is held to these rules.
   * @internal
   */
  schedulesUnder(rules?: ScheduleRules): SchedulesApi {
    return new Schedules(this.#open(), rules);
  }

  /**
   * What only the command's hosts need.
   * @internal
   */
  get hosting(): Hosting {
    return new Hosting(this.#parts, () => this.#open());
  }

  /** Most recently changed first. Like `describe`, `read`, `events` and `export`, it needs no owner and starts nothing. */
  async list(options: ListOptions = {}): Promise<ConversationInfo[]> {
    const { store, limits } = this.#open();
    return (await readPage(store, pageOf(options, limits))).map((description) => this.#info(description));
  }

  async describe(id: string): Promise<ConversationInfo> {
    return this.#info(await this.#find(id));
  }

  /** The stored boxes, or at most `limit` of those with IDs above `after`. */
  async read(id: string, options: { readonly after?: number; readonly limit?: number } = {}): Promise<ChatBox[]> {
    const { after, limit } = parseArgument('options', ReadArguments, options);
    const found = await this.#find(id);
    return readWholeBoxes(this.#open().store, found, after, Math.min(found.boxCount, after + limit));
  }

  /** Like a conversation's own `history`, without opening it. */
  async history(id: string, options: HistoryOptions = {}): Promise<BoxEvent[]> {
    const found = await this.#find(id);
    return historyPage(this.#open().store, found, found.boxCount, options);
  }

  /**
   * The instructions and tool signatures that the model had when box `at` was stored, or else the latest. Gives nothing if
   * the model had not answered by then.
   */
  async instructions(id: string, options: InstructionsOptions = {}): Promise<GivenInstructions | undefined> {
    const { at } = parseArgument('options', InstructionsArguments, options);
    const found = await this.#find(id);
    checkBox(found, at);
    return instructionsAt(this.#open().store, found, at ?? Number.POSITIVE_INFINITY);
  }

  /** Like a conversation's own `events`, without opening it. */
  async events(id: string, options: EventOptions = {}): Promise<AsyncIterableIterator<ConversationEvent>> {
    const checked = parseArgument('options', EventArguments, options);
    return (await this.#view(await this.#find(id))).events(checked);
  }

  /**
   * Like `events`, but they fail with `not_found` from the moment that `sees` does not hold.
   * @internal
   */
  async eventsWhile(id: string, options: EventOptions, sees: Sees): Promise<AsyncIterableIterator<ConversationEvent>> {
    const checked = parseArgument('options', EventArguments, options);
    return (await this.#view(await this.#find(id))).events(checked, sees);
  }

  /**
   * The conversation as JSON Lines, each with its newline: its history and queued input, times, usage, agent, settings,
   * instructions and message keys, and the conversations of its sub-agents. `full: false` gives only its boxes, one on each line.
   */
  export(id: string, options: { readonly full?: boolean } = {}): AsyncGenerator<string, void> {
    return this.exportSeen(id, options, () => true, true);
  }

  /**
   * Like `export`, without the children for which `sees` does not hold, and with or without the instructions.
   * @internal
   */
  async *exportSeen(
    id: string,
    options: { readonly full?: boolean },
    sees: Sees,
    instructions: boolean,
  ): AsyncGenerator<string, void> {
    const form = parseArgument('options', ExportArguments, options);
    const { store, logger } = this.#open();
    yield* exportOf(store, await this.#find(id), {
      ...form,
      instructions,
      includes: (child) => sees(this.#info(child)),
      onDamage: (conversation) => logger?.warn({ conversation, code: 'store_damaged' }, 'damaged parts not exported'),
    });
  }

  /** Makes a quiet conversation from either form of export, whole or not at all. Calls that were open are closed, not run. */
  async import(id: string, source: ExportedText, options: NewConversationOptions = {}): Promise<ConversationInfo> {
    const given = parseArgument('options', NewArguments, options);
    const { store, clock, limits } = this.#open();
    checkId(id);
    await importFrom(source, {
      now: clock.now(),
      lineBytes: limits.importLineBytes,
      begin: (empty) => new Copy(store, id, withOptions(this.#parts.env, empty, given)),
    });
    return this.describe(id);
  }

  /** Copies a conversation up to box `at`, or to its end, under a new ID. Calls that were open are closed, not run. */
  async fork(id: string, newId: string, options: { readonly at?: number } = {}): Promise<ConversationInfo> {
    const description = await this.#find(id);
    const { at } = parseArgument('options', ForkArguments, options);
    checkBox(description, at);
    const { store, clock } = this.#open();
    await fork(store, description, { newId: checkId(newId), at, now: clock.now() });
    return this.describe(newId);
  }

  /**
   * The approvals, questions, stalls, answers and skipped firings of the whole store, oldest first, and then each new one. It
   * waits out a failure of the store, and ends when the runtime closes.
   */
  activity(options: ActivityOptions = {}): AsyncIterableIterator<ActivityItem> {
    this.#open();
    return this.#parts.activity.follow(options);
  }

  /** One page of `activity`. It does not wait for new items. */
  async activityPage(options: ActivityPageOptions = {}): Promise<ActivityPage> {
    this.#open();
    return this.#parts.activity.page(options);
  }

  /**
   * Gives each item of `activity` to `handler` at least once, and those of one conversation in order. Its place is stored under
   * `name`, so it goes on from there after a restart. Of the processes that use one name, one at a time gets the items.
   */
  subscribe(name: string, handler: ActivityHandler, options: SubscribeOptions = {}): Subscription {
    this.#open();
    return this.#parts.subscriptions.add(name, handler, options);
  }

  /** Ends a conversation's work and erases it, with its children. */
  async delete(id: string): Promise<void> {
    await this.#parts.tree.delete(await this.#find(id));
  }

  /**
   * Ends the deferred call that gave this key to `defer`, or got this token from it. Returns false if the call had already
   * ended. Rejects with `not_found` if no call has had it, or its conversation is deleted. Rejects with `key_conflict` if calls
   * with different contexts have had the key, unless `context` tells them apart.
   */
  async resolve(keyOrToken: string, outcome: CallOutcome, options: ResolveOptions = {}): Promise<boolean> {
    const { id, callId } = await this.findCall(keyOrToken, options);
    return (await this.conversation(id, { create: false, resume: false })).resolve(callId, outcome);
  }

  /**
   * The call that `resolve` would end.
   * @internal
   */
  async findCall(keyOrToken: string, options: ResolveOptions = {}): Promise<CallAddress> {
    const { store, limits } = this.#open();
    const { context } = parseArgument('options', ResolveArguments, options);
    return callNamedBy(store, keyOrToken, contextToMatch(context, limits) ?? {});
  }

  /** The tokens that were used in this store, also by conversations that are deleted. A fork or an import adds none. */
  async usage(options: UsageOptions = {}): Promise<UsageReport> {
    const { store, limits } = this.#open();
    return store.usage.sum(usageQueryOf(options, limits));
  }

  /**
   * Makes an empty conversation, and loads nothing. Of several that try at once, exactly one gets true.
   * @internal
   */
  async create(id: string, options: NewConversationOptions = {}): Promise<boolean> {
    const given = parseArgument('options', NewArguments, options);
    const { store, clock, agents } = this.#open();
    agents.get(given.agent ?? agents.first);
    return store.create(checkId(id), withOptions(this.#parts.env, emptyConversation(clock.now()), given));
  }

  /**
   * The ID of the call that `token` may resolve, if it is this one.
   * @internal
   */
  async callOfToken(id: string, sequence: number, token: string): Promise<ToolCallId | undefined> {
    return callOfToken(this.#open().store, { id, sequence, token }, this.#parts.actors.find(id)?.feed);
  }

  /**
   * What a server with this limit on a request's body tells its page.
   * @internal
   */
  about(bodyBytes: number): Omit<About, 'can'> {
    const { agents, limits } = this.#open();
    const { messageChars, attachmentBytes, attachments } = limits;
    return {
      agents: agents.given.map(({ name, description }) => ({ name, description })),
      limits: { messageChars, attachmentBytes, attachments, bodyBytes },
    };
  }

  /**
   * Ends the turns and starts nothing new. Running calls get `drainMs` to finish and be stored, and are then aborted. Call it
   * again with a shorter time to stop waiting. Unfinished work resumes when its conversation is next opened.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    const { drainMs } = parseArgument('options', CloseArguments, options);
    const { env, router, actors, feeds, activity, subscriptions } = this.#parts;
    router.takeNoMore();
    const fired = this.#parts.scheduleLoop.close();
    const drained = actors.drain(drainMs);
    const delivered = subscriptions.close(drainMs);
    this.#closing ??= (async () => {
      await drained;
      router.close();
      await actors.close();
      await fired;
      feeds.end(closedError());
      activity.close();
      await delivered;
      await Promise.all([env.provider.close(), env.store.close()]);
    })();
    return this.#closing;
  }

  #open(): Environment {
    if (this.#closing) throw closedError();
    return this.#parts.env;
  }

  async #view(description: Description): Promise<Feed> {
    const feed = this.#parts.feeds.of(description);
    await this.#parts.router.view(feed, description);
    return feed;
  }

  async #find(id: string): Promise<Description> {
    const description = await this.#open().store.describe(checkId(id));
    if (!description) throw notFound(id);
    return description;
  }

  #info(description: Description): ConversationInfo {
    return infoOf(description, this.#parts.feeds.find(description));
  }
}

function checkBox({ boxCount }: Description, at: number | undefined): void {
  if (at !== undefined && at > boxCount)
    throw new MeanwhileError('invalid_argument', `There is no box ${at}; the last is ${boxCount}.`);
}
