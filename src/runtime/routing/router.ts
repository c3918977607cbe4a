import { hasCode, MeanwhileError } from '../../base/errors.js';
import type { Command, Reply } from '../../domain/commands.js';
import { keyConflict, readKeyedMessage } from '../../domain/keys.js';
import type { Hint } from '../../store/cluster.js';
import { toPost } from '../../store/posted.js';
import type { Description } from '../../store/store.js';
import type { Actors } from '../actor/actors.js';
import { cannotBeLoaded } from '../actor/loading.js';
import { within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { KeyedQueue } from '../keyed-queue.js';
import { Relay } from './relay.js';
import type { Claim, Sweeper } from './sweeper.js';

/** Long enough for another node to take over from a dead owner. */
const REPLY_MS = 30_000;
/** The pause between two looks for a reply doubles from the first of these to the second. */
const FIRST_REPLY_POLL_MS = 25;
const MAX_REPLY_POLL_MS = 500;
/** Commands whose sender needs only to know that they are stored. */
const ONE_WAY = new Set<Command['type']>(['send', 'result', 'approvals', 'words', 'withdraw']);

/**
 * Takes commands to a conversation's owner, whichever process that is. A command is posted to the store, and the owner
 * collects it from there. So commands have one order, and each outlives the process that accepted it.
 */
export class Router {
  readonly #env: Environment;
  readonly #actors: Actors;
  readonly #feeds: Feeds;
  readonly #sweeper: Sweeper;
  readonly #relay: Relay | undefined;
  /** Keeps the posts of each conversation in order, while it has any under way. */
  readonly #posting = new KeyedQueue();

  constructor(env: Environment, actors: Actors, feeds: Feeds, sweeper: Sweeper) {
    const { store, clock } = env;
    this.#env = env;
    this.#actors = actors;
    this.#feeds = feeds;
    this.#sweeper = sweeper;
    this.#relay = store.cluster && new Relay(store.cluster, clock, feeds, actors);
    // Whatever fails here is made good by a later poll.
    store.listen((hint) => void this.#receive(hint).catch(() => undefined));
  }

  /** Sees to it that the conversation and the children that it waits for have owners, if it can. */
  async open(description: Description): Promise<Feed> {
    const feed = this.#feeds.of(description);
    this.#sweeper.follow(feed);
    const wasHere = this.#actors.has(feed.id);
    // An actor here may be closing, or may not know yet that another process has deleted its conversation.
    if (wasHere && this.#actors.find(feed.id)?.feed !== feed) await this.#catchUpActor(feed.id);
    await this.#claimUnless(description.owned && !wasHere, feed);
    await this.view(feed, description);
    await this.#sweeper.resumeChildren(description);
    return feed;
  }

  /** Updates the feed until it is at least as recent as `description`. It starts no work. */
  async view(feed: Feed, { posted }: Description): Promise<void> {
    // An owner here may not have heard yet of a message that another process has accepted.
    if (posted) await this.#catchUpActor(feed.id);
    await feed.refresh();
  }

  /** Resolves once the command is stored; with false if it had no effect. */
  command(feed: Feed, command: Command): Promise<boolean> {
    return this.#route(feed, command, (error) => hasCode(error, 'busy'));
  }

  /** Like `command`, between a parent and a child. It is stored even for a conversation that cannot be loaded. */
  deliver(feed: Feed, command: Command): Promise<boolean> {
    return this.#route(feed, command, (error) => hasCode(error, 'busy') || cannotBeLoaded(error));
  }

  /** Resumes the conversation's work, and resolves once the feed shows every command that was stored before. */
  async catchUp(feed: Feed): Promise<void> {
    this.#sweeper.follow(feed);
    await this.#posting.done(feed.id);
    await this.#catchUpActor(feed.id);
    if (!this.#actors.has(feed.id)) await this.#sweeper.resumeTree(feed.id);
    await feed.refresh();
  }

  /** Has the conversation take a command that was posted to it without this router. */
  async collect(id: string): Promise<void> {
    await this.#catchUpActor(id);
    if (!this.#actors.has(id)) await this.#sweeper.resumeIfWanted(id);
  }

  /** For as long as the feed is watched, this runtime takes up any of its work that has no owner. */
  follow(feed: Feed): void {
    this.#sweeper.follow(feed);
  }

  /** Gives the conversation up, if it is owned here. */
  async release(feed: Feed, drainMs: number): Promise<void> {
    this.#sweeper.unfollow(feed);
    if (feed.ended) return;
    const pauses = this.#actors.has(feed.id);
    if (pauses) this.#sweeper.leave(feed);
    await this.#actors.unload(feed, drainMs);
    if (pauses && !this.#actors.has(feed.id)) this.#sweeper.leave(feed);
  }

  async resumeAll(leaves?: (description: Description) => boolean): Promise<string[]> {
    await this.#env.store.cluster?.join();
    return this.#sweeper.takeAll(leaves);
  }

  /** Looks for no more work. Commands still reach the conversations that are owned here. */
  takeNoMore(): void {
    this.#sweeper.close();
  }

  close(): void {
    this.#relay?.close();
    this.#env.store.cluster?.stopRetrying();
  }

  async #route(feed: Feed, command: Command, postsAfter: (error: unknown) => boolean): Promise<boolean> {
    const { store, agents } = this.#env;
    // On one machine a live owner keeps its lease, and a write that fails leaves nothing. So a command for an owner here
    // can go straight into that owner's next write, which saves a sync to disk.
    if (!store.cluster && agents.canRun(feed) && !this.#posting.has(feed.id)) {
      try {
        const done = await this.#actors.use(feed.id, (actor) =>
          actor.feed === feed ? actor.apply(command) : undefined,
        );
        if (done !== undefined) return done;
      } catch (error) {
        if (!postsAfter(error)) throw error;
      }
    }

    const posted = await this.#posting.run(feed.id, () => store.post(feed, toPost(command)));
    if (posted.kind === 'known') {
      const key = command.type === 'send' ? command.key : undefined;
      if (readKeyedMessage(posted.value).digest !== key?.message?.digest) throw keyConflict(key?.name ?? '');
      return false;
    }
    // `posted.owned` may refer to an actor here that is closing, and then the conversation needs a new owner.
    const wasHere = this.#actors.has(feed.id);
    // The command is already stored, so it must not reject just because the feed could not be brought up to date.
    await this.#catchUpActor(feed.id).catch(() => undefined);
    const actor = this.#actors.find(feed.id);
    if (!actor || actor.draining) {
      const outcome = await this.#claimUnless(posted.owned && !wasHere, feed);
      // Its sender waits for the effect. If this fails, the command still takes effect once there is room.
      if (outcome === 'full' && !ONE_WAY.has(command.type)) await this.#actors.visit(feed.id).catch(() => undefined);
      await this.#catchUpActor(feed.id).catch(() => undefined);
      if (!this.#actors.has(feed.id) && agents.canRun(feed) && !feed.fault) this.#sweeper.remind(feed.id);
    }
    await feed.refresh().catch(() => undefined);
    return ONE_WAY.has(command.type) || this.#awaitReply(feed, posted.ticket);
  }

  async #claimUnless(owned: boolean, feed: Feed): Promise<Claim | undefined> {
    return !owned && this.#env.agents.canRun(feed) ? this.#sweeper.claim(feed.id) : undefined;
  }

  async #receive(hint: Hint): Promise<void> {
    // An actor that is still loading has collected the commands before this one, and would not look again.
    if (this.#actors.has(hint.id) && (hint.type === 'posted' || hint.type === 'vacant')) {
      await this.#catchUpActor(hint.id);
      if (this.#actors.has(hint.id)) return;
    }
    const changed = hint.type === 'changed' || hint.type === 'posted' || hint.type === 'vacant';
    await Promise.all([
      ...(changed ? this.#feeds.named(hint.id).map((feed) => feed.refresh()) : [this.#relay?.receive(hint)]),
      hint.type === 'vacant' && this.#sweeper.vacated(hint.id),
    ]);
  }

  /** Resolves once an actor here has collected every posted command, or has gone. */
  async #catchUpActor(id: string): Promise<void> {
    await this.#actors.untilLoadedOrClosed(id);
    const actor = this.#actors.find(id);
    await actor?.caughtUp().catch((error) => {
      if (!actor.closing) throw error;
    });
    // If it has just lost the conversation, or was closed as soon as it had loaded, the store has the truth.
    await (actor ? actor.closing : this.#actors.untilLoadedOrClosed(id));
  }

  async #awaitReply(feed: Feed, ticket: string): Promise<boolean> {
    const { store, clock } = this.#env;
    let changed = () => {};
    const unwatch = feed.watch(() => changed());
    try {
      const deadline = clock.now() + REPLY_MS;
      for (let ms = FIRST_REPLY_POLL_MS; clock.now() < deadline; ms = Math.min(2 * ms, MAX_REPLY_POLL_MS)) {
        const change = new Promise<void>((resolve) => {
          changed = resolve;
        });
        const reply = await store.replyTo(ticket).catch((error) => Promise.reject(feed.ended ?? error));
        if (reply !== undefined) return await feed.refresh().then(() => outcomeOf(JSON.parse(reply) as Reply));
        if (feed.ended) throw feed.ended;
        const fault = feed.fault && new MeanwhileError(feed.fault.code, feed.fault.message);
        if (cannotBeLoaded(fault)) throw fault;
        await within(clock, ms, change);
        // The first visit may have found no room either, or the owner may have left since.
        if (this.#actors.lacksRoom(feed.id)) await this.#actors.visit(feed.id).catch(() => undefined);
      }
      const problem = 'No owner has answered, as it is frozen or no node has room.';
      throw new MeanwhileError('busy', `${problem} The command is stored, and will take effect.`);
    } finally {
      unwatch();
    }
  }
}

function outcomeOf(reply: Reply): boolean {
  if ('done' in reply) return reply.done;
  throw new MeanwhileError(reply.code, reply.message);
}
