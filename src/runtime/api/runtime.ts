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

/** Runs any number of conversations on one store and one Codex process. Get a runtime from `open`. */
export class Runtime implements RuntimeApi {
  readonly #parts: Assembly;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(dependencies: RuntimeDependencies, agents: readonly AgentDefinition[]) {
    this.#parts = assemble(dependencies, agents);
  }

  /**
   * Opens a conversation and resumes its unfinished work. A conversation that does not exist is created, unless
   * `create` is false. An ID has 1 to 255 characters. If another process owns the conversation, the handle passes its
   * commands to that process.
   *
   * Rejects with `unknown_agent` if the runtime lacks the conversation's agent. The runtime can still list, read,
   * export and fork such a conversation.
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
   * Resumes every conversation of this runtime's agents that has work left and no owner, and returns their IDs. A
   * conversation that fails to load is skipped. Call this method once when a service starts.
   *
   * From then on the runtime fires its agents' schedules, wakes each parked conversation at its deadline, and takes
   * over the work of any process that dies or closes. With PostgreSQL, the runtime takes only as many conversations as
   * it has room for. Until this method is called, a runtime wakes only the conversations that it has parked or is
   * watching.
   */
  async resumeAll(): Promise<string[]> {
    this.#open();
    return this.#parts.router.resumeAll().finally(() => this.#parts.scheduleLoop.fireAll());
  }

  /**
   * Creates a schedule, or replaces the one with this ID. It is safe to call at every start: a firing that is due still
   * happens, even if the expression has changed, and no firing happens twice. Only a new `at` takes the place of a firing
   * that is due. A schedule fires in any runtime that has its agent and has called `resumeAll`.
   *
   * The call rejects at once for an expression that is malformed or never fires, an unknown time zone or an unknown
   * agent.
   *
   * In the library, all contexts share one set of IDs, so put the tenant in the ID. A replacement that gives a field of
   * the context another value rejects with `invalid_argument`. To change such a field, remove the schedule first. Over
   * HTTP, each tenant's scope has IDs of its own, and may have as many schedules as the limit `scopeSchedules`.
   */
  async schedule(id: string, options: ScheduleOptions): Promise<ScheduleInfo> {
    const schedule = await this.schedulesUnder().schedule(id, options);
    this.#parts.scheduleLoop.wake();
    return schedule;
  }

  /** Lists the schedules with their last and next firing, in the order of their IDs. */
  async schedules(options?: ScheduleListOptions): Promise<ScheduleInfo[]> {
    return this.schedulesUnder().schedules(options);
  }

  /** Removes a schedule. Work that the schedule has started goes on. Returns false if there was no such schedule. */
  async unschedule(id: string): Promise<boolean> {
    const wasThere = await this.schedulesUnder().unschedule(id);
    this.#parts.scheduleLoop.wake();
    return wasThere;
  }

  /**
   * Lets a schedule that is held after a restore fire again, from its next time. A time that has passed is skipped,
   * because it may have fired after the backup was made. Retrying a restored conversation also releases the schedules
   * that send to it. Returns false if there was no such schedule to release.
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

  /** Lists conversations, the most recently changed first. Listing takes no ownership and starts no work. */
  async list(options: ListOptions = {}): Promise<ConversationInfo[]> {
    const { store, limits } = this.#open();
    return (await readPage(store, pageOf(options, limits))).map((description) => this.#info(description));
  }

  /** Returns a conversation's settings and status without opening it. An unknown ID rejects with `not_found`. */
  async describe(id: string): Promise<ConversationInfo> {
    return this.#info(await this.#find(id));
  }

  /** Returns a conversation's stored boxes without opening it: all, or at most `limit` with IDs above `after`. */
  async read(id: string, options: { readonly after?: number; readonly limit?: number } = {}): Promise<ChatBox[]> {
    const { after, limit } = parseArgument('options', ReadArguments, options);
    const found = await this.#find(id);
    return readWholeBoxes(this.#open().store, found, after, Math.min(found.boxCount, after + limit));
  }

  /** Returns one page of a conversation's boxes with their times, without opening it. The oldest box is first. */
  async history(id: string, options: HistoryOptions = {}): Promise<BoxEvent[]> {
    const found = await this.#find(id);
    return historyPage(this.#open().store, found, found.boxCount, options);
  }

  /**
   * Returns the instructions and tool signatures that the model had when box `at` was stored, or else the latest.
   * Returns `undefined` if the model had not answered by then. Forks and full exports keep every version, and a delete
   * erases them. Over HTTP, a scope needs the right `instructions`, and its exports leave the instructions out if it
   * lacks that right.
   */
  async instructions(id: string, options: InstructionsOptions = {}): Promise<GivenInstructions | undefined> {
    const { at } = parseArgument('options', InstructionsArguments, options);
    const found = await this.#find(id);
    checkBox(found, at);
    return instructionsAt(this.#open().store, found, at ?? Number.POSITIVE_INFINITY);
  }

  /**
   * Follows a conversation's events without opening it. On SQLite, a process that does not own the conversation gets no
   * `delta` or `output` events.
   */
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
   * Writes a conversation as JSON Lines, one line at a time, each with its newline. The export holds the history,
   * queued input, times, usage, agent, settings, instructions and message keys, and the conversations of its
   * sub-agents. An export only reads, so it works while the conversation runs.
   *
   * With `full: false`, the export holds only the boxes, their pictures and the queued input. That form has no end line,
   * so an import cannot tell whether it was cut short.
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

  /**
   * Makes a quiet conversation from either form of export, whole or not at all. Calls that were open are closed and do
   * not run. Rejects with `invalid_history` if the export is empty or cut short, or holds a time before 2000 or more
   * than a year ahead.
   *
   * No copy has unfinished text, a parent or the tokens of deferred calls. An imported sub-agent's conversation takes
   * the context of the imported one. It keeps its ID if that is free, and otherwise gets a new ID, which also replaces
   * the old one in the copy's history. A large import is stored in parts, and appears only when it is whole.
   */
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

  /**
   * Copies a conversation under a new ID, up to box `at` or to its end. In the copy, calls that were open are closed
   * and do not run.
   *
   * A fork keeps the times, the settings and the instructions up to `at`. It keeps queued input only without `at`. It
   * does not keep the usage, the message keys or the conversations of sub-agents. A fork of a sub-agent's conversation
   * has no parent, so only the hooks of the runtime and of its own agent apply to it.
   */
  async fork(id: string, newId: string, options: { readonly at?: number } = {}): Promise<ConversationInfo> {
    const description = await this.#find(id);
    const { at } = parseArgument('options', ForkArguments, options);
    checkBox(description, at);
    const { store, clock } = this.#open();
    await fork(store, description, { newId: checkId(newId), at, now: clock.now() });
    return this.describe(newId);
  }

  /**
   * Gives the approvals, questions, stalls, answers and skipped firings of all conversations, oldest first, and then
   * waits for each new item. Reading goes on after a failure of the store or a lost connection, and no item is missed
   * or repeated. The iteration ends when `signal` aborts or `close` is called.
   */
  activity(options: ActivityOptions = {}): AsyncIterableIterator<ActivityItem> {
    this.#open();
    return this.#parts.activity.follow(options);
  }

  /** Returns one page of the activity feed, and does not wait for new items. */
  async activityPage(options: ActivityPageOptions = {}): Promise<ActivityPage> {
    this.#open();
    return this.#parts.activity.page(options);
  }

  /**
   * Gives each item of the activity feed to `handler`, one item at a time and each at least once. The items of one
   * conversation or schedule come in order. The subscription's place is stored under `name`, so it goes on from there
   * after a restart. Every process may use the same name: one process gets the items, and another takes over when that
   * one closes or dies.
   *
   * A crash just after the handler has returned repeats that item, and a restore may repeat the items from just before
   * the backup. Use `item.id` to notice a repeat. Throws `already_exists` if this runtime has a subscription of that
   * name.
   */
  subscribe(name: string, handler: ActivityHandler, options: SubscribeOptions = {}): Subscription {
    this.#open();
    return this.#parts.subscriptions.add(name, handler, options);
  }

  /**
   * Ends a conversation's work and erases the conversation, with its sub-agents' conversations, its schedules and its
   * activity. Its entries in the usage ledger stay.
   */
  async delete(id: string): Promise<void> {
    await this.#parts.tree.delete(await this.#find(id));
  }

  /**
   * Ends the deferred call that gave this key to `defer`, or that got this token from `defer`. The result can come
   * before the tool's `run` has returned. Returns false, and changes nothing, if the call has already ended. Rejects
   * with `not_found` if no call has had the key, or if the call's conversation has been deleted. Rejects with
   * `key_conflict` if calls with different contexts have had the key, unless `options.context` tells them apart.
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

  /**
   * Adds up the tokens in the usage ledger, which has one entry for each model response and outlives a deleted
   * conversation. `UsageReport` says what counts. Rejects with `store_damaged` if an entry in the period is damaged.
   */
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
   * Ends the turns, starts nothing new, and ends Codex. Running calls and subscription handlers get `drainMs` to finish
   * and be stored, and the method resolves as soon as they have. Call it again with `drainMs: 0` to stop waiting.
   *
   * Calls that had not started, and replies that were being written, resume when their conversation is next opened.
   * From the start of `close`, the runtime's other methods reject with `closed`.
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
