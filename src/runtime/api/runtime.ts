import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import { isUnfinished } from '../../store/control.js';
import { type Description, type NewConversation, notFound } from '../../store/store.js';
import { ToolRegistry } from '../../tools/registry.js';
import type { Tool, ToolSource } from '../../tools/tool.js';
import type { ConversationEvent, ConversationStatus } from '../../view/events.js';
import { Actors, closedError } from '../actor/actors.js';
import type { Claim } from '../actor/ownership.js';
import { localRouter, type Router } from '../actor/router.js';
import { builtins } from '../calls/builtins.js';
import { ClusterRouter } from '../cluster/cluster-router.js';
import { withDispatch } from '../cluster/dispatch.js';
import { withMail } from '../cluster/mail.js';
import type { EventOptions, Feed } from '../events/feed.js';
import { Feeds } from '../events/feeds.js';
import { statusOf } from '../events/status.js';
import type { Agent } from '../shared/agent.js';
import { Count, checkId, EventArguments, parseArgument } from '../shared/arguments.js';
import type { Environment } from '../shared/environment.js';
import { KeptThreads } from '../shared/kept-threads.js';
import { pagesOf, readBoxes } from '../shared/pages.js';
import { Conversation } from './conversation.js';
import { conversationFrom, type ExportedText, importedConversation } from './transfer.js';

export interface ConversationInfo {
  readonly id: string;
  /** The start of its first User Message. */
  readonly title: string;
  readonly status: ConversationStatus;
  /** It has work left, and no process is doing it. Opening it resumes the work. */
  readonly paused: boolean;
  readonly boxCount: number;
  /** Milliseconds since 1970. */
  readonly createdAt: number;
  readonly updatedAt: number;
  /** Pass as `after` to list the conversations that follow this one. */
  readonly cursor: string;
}

const Cursor = z
  .string()
  .regex(/^\d{1,15}\.[\w-]+$/, 'expected the cursor of a listed conversation')
  .transform((cursor) => {
    const [updatedAt, id = ''] = cursor.split('.');
    return { updatedAt: Number(updatedAt), id: Buffer.from(id, 'base64url').toString().replaceAll('\0', '') };
  });
const OpenArguments = z.strictObject({ create: z.boolean().default(true), resume: z.boolean().default(true) });
const ListArguments = z.strictObject({ after: Cursor.optional(), limit: Count.default(Number.MAX_SAFE_INTEGER) });
const ReadArguments = z.strictObject({ after: Count.default(0), limit: Count.default(Number.MAX_SAFE_INTEGER) });
const ForkArguments = z.strictObject({ at: Count.optional() });

type AgentSettings = Omit<Agent, 'tools'> & { readonly tools: readonly (Tool | ToolSource)[] };

/** Any number of conversations on one store and one Codex process. Get one from `open`. */
export class Runtime {
  readonly #env: Environment;
  readonly #feeds: Feeds;
  readonly #actors: Actors;
  readonly #router: Router;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(parts: Omit<Environment, 'keptThreads'>, { tools, ...settings }: AgentSettings) {
    const { store, clock, limits, logger } = parts;
    const { cluster } = store;
    const own = builtins({
      history: (id) => this.#actors.use(id, (actor) => actor.history()),
      report: (id, callId) => this.#actors.use(id, (actor) => actor.reportOpenCalls(callId)),
      cancel: (id, callId) => this.#actors.use(id, (actor) => actor.apply({ type: 'cancel', callId })),
    });
    const agent = { ...settings, tools: new ToolRegistry([...tools, ...own.reserved], own.replaceable) };
    const claim: Claim = async (id) =>
      cluster ? withMail(withDispatch(await store.claim(id), store), logger) : store.claim(id);
    this.#env = { ...parts, keptThreads: new KeptThreads(clock, limits.threadMs - limits.idleMs) };
    this.#feeds = new Feeds(this.#env);
    this.#actors = new Actors({ env: this.#env, agent, feeds: this.#feeds, claim });
    this.#router = cluster
      ? new ClusterRouter(this.#env, cluster, this.#actors, this.#feeds)
      : localRouter(this.#env, this.#actors);
  }

  /**
   * Opens a conversation and resumes its unfinished work. It is created if need be, unless `create` is false.
   * With SQLite, it rejects with `busy` while another runtime has it open. With `resume: false` nothing is loaded until the
   * handle is first used, so a `stop` or a `cancel` can end work without starting it again.
   */
  async conversation(
    id: string,
    options: { readonly create?: boolean; readonly resume?: boolean } = {},
  ): Promise<Conversation> {
    const { create, resume } = parseArgument('options', OpenArguments, options);
    const { store, clock } = this.#open();
    let description = await store.describe(checkId(id));
    if (!description && create) {
      await store.create(id, conversationFrom([], clock.now()));
      description = await store.describe(id);
    }
    if (!description) throw notFound(id);
    const feed = resume ? await this.#router.open(description) : await this.#view(description);
    return new Conversation(this.#env, this.#router, feed);
  }

  /**
   * Resumes every conversation that has work left and no owner, and returns their IDs. One that fails is skipped.
   * With PostgreSQL it takes as many as it has room for, and goes on doing so whenever another node dies or leaves.
   */
  async resumeAll(): Promise<string[]> {
    this.#open();
    return this.#router.resumeAll();
  }

  /** Most recently changed first. Like `describe`, `read`, `events` and `export`, it needs no owner and starts nothing. */
  async list(options: { readonly after?: string; readonly limit?: number } = {}): Promise<ConversationInfo[]> {
    const found = await this.#open().store.list(parseArgument('options', ListArguments, options));
    return found.map((description) => this.#info(description));
  }

  async describe(id: string): Promise<ConversationInfo> {
    return this.#info(await this.#find(id));
  }

  /** The stored boxes, or at most `limit` of those with IDs above `after`. */
  async read(id: string, options: { readonly after?: number; readonly limit?: number } = {}): Promise<ChatBox[]> {
    const { after, limit } = parseArgument('options', ReadArguments, options);
    const { boxCount } = await this.#find(id);
    return (await readBoxes(this.#env.store, id, after, Math.min(boxCount, after + limit))).map(({ box }) => box);
  }

  /** Like a conversation's own `events`, without opening it. */
  async events(id: string, options: EventOptions = {}): Promise<AsyncIterableIterator<ConversationEvent>> {
    const checked = parseArgument('options', EventArguments, options);
    return (await this.#view(await this.#find(id))).events(checked);
  }

  /** The history as JSON Lines: one box at a time, each with its newline. */
  async *export(id: string): AsyncGenerator<string, void> {
    const { boxCount } = await this.#find(id);
    for await (const page of pagesOf(this.#env.store, id, 0, boxCount)) {
      for (const { box } of page) yield `${JSON.stringify(box)}\n`;
    }
  }

  /** Makes a quiet conversation from an export, whole or not at all. Calls that were open are closed, not run. */
  async import(id: string, source: ExportedText): Promise<ConversationInfo> {
    return this.#create(checkId(id), await importedConversation(source, this.#open().clock.now()));
  }

  /** Copies a conversation up to box `at`, or to its end, under a new ID. Calls that were open are closed, not run. */
  async fork(id: string, newId: string, options: { readonly at?: number } = {}): Promise<ConversationInfo> {
    const { boxCount, control } = await this.#find(id);
    const { at = boxCount } = parseArgument('options', ForkArguments, options);
    if (at > boxCount) throw new MeanwhileError('invalid_argument', `There is no box ${at}; the last is ${boxCount}.`);
    const history = await readBoxes(this.#env.store, id, 0, at);
    return this.#create(checkId(newId), conversationFrom(history, this.#env.clock.now(), control));
  }

  /** Ends a conversation's work and erases it. With SQLite, it rejects with `busy` while another runtime has it open. */
  async delete(id: string): Promise<void> {
    const { store } = this.#open();
    await this.#actors.unload(checkId(id));
    await store.delete(id);
    this.#feeds.find(id)?.end(notFound(id));
  }

  /** Aborts turns and tools, and ends Codex. Unfinished work resumes when its conversation is next opened. */
  close(): Promise<void> {
    this.#closing ??= (async () => {
      this.#router.close();
      await this.#actors.close();
      this.#feeds.end(closedError());
      await Promise.all([this.#env.provider.close(), this.#env.store.close()]);
    })();
    return this.#closing;
  }

  #open(): Environment {
    if (this.#closing) throw closedError();
    return this.#env;
  }

  async #view(description: Description): Promise<Feed> {
    const feed = this.#feeds.of(description);
    await this.#router.view(feed, description);
    return feed;
  }

  async #find(id: string): Promise<Description> {
    const description = await this.#open().store.describe(checkId(id));
    if (!description) throw notFound(id);
    return description;
  }

  async #create(id: string, conversation: NewConversation): Promise<ConversationInfo> {
    if (await this.#open().store.create(id, conversation)) return this.describe(id);
    throw new MeanwhileError('already_exists', `There is already a conversation ${JSON.stringify(id)}.`);
  }

  #info(description: Description): ConversationInfo {
    const { id, control, owned, boxCount, createdAt, updatedAt } = description;
    const feed = this.#feeds.find(id);
    return {
      id,
      title: control.title,
      status: feed?.fault && !owned ? feed.status() : statusOf(description),
      paused: (isUnfinished(control) || description.posted !== undefined) && !owned,
      boxCount,
      createdAt,
      updatedAt,
      cursor: `${updatedAt}.${Buffer.from(id).toString('base64url')}`,
    };
  }
}
