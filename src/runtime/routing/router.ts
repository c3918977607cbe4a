import { MeanwhileError } from '../../base/errors.js';
import { USER_MESSAGE } from '../../boxes/box.js';
import type { Cluster, CommandToPost, Hint } from '../../store/cluster.js';
import type { Description } from '../../store/store.js';
import type { Actors } from '../actor/actors.js';
import { type Command, keyConflict } from '../actor/commands.js';
import { readReply, writeCommand } from '../actor/mail.js';
import type { Resumption, Router } from '../actor/router.js';
import { within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { Relay } from './relay.js';
import { Sweeper } from './sweeper.js';

/** Long enough for another node to take over from a dead owner. */
const REPLY_MS = 30_000;
const REPLY_POLL_MS = 500;
/** Commands whose sender needs only to know that they are stored. */
const ONE_WAY = new Set<Command['type']>(['send', 'result', 'approvals', 'withdraw']);

/**
 * For a store that machines share. Every command is posted to the database, even by the owner's own node, so there is
 * one order of commands and one place where a key is taken, and a command outlives whoever accepted it.
 */
export class ClusterRouter implements Router {
  readonly #env: Environment;
  readonly #cluster: Cluster;
  readonly #actors: Actors;
  readonly #feeds: Feeds;
  readonly #relay: Relay;
  readonly #sweeper: Sweeper;
  /** The last post of each conversation that has one under way. */
  readonly #posting = new Map<string, Promise<unknown>>();
  /** Without `resumeAll`, a runtime only takes over conversations that it has opened and is still watching. */
  readonly #opened = new WeakSet<Feed>();
  #takesAll = false;

  constructor(env: Environment, cluster: Cluster, actors: Actors, feeds: Feeds) {
    this.#env = env;
    this.#cluster = cluster;
    this.#actors = actors;
    this.#feeds = feeds;
    this.#relay = new Relay(cluster, env.clock, feeds, actors);
    this.#sweeper = new Sweeper(env, actors, cluster.capacity, (id) => this.#wants(id));
    // Whatever fails here is made good by a later poll.
    cluster.listen((hint) => void this.#receive(hint).catch(() => undefined));
  }

  async open(description: Description): Promise<Feed> {
    const feed = this.#feeds.of(description);
    this.#opened.add(feed);
    this.#sweeper.start();
    if (!description.owned) await this.#sweeper.claimIfRoom(feed.id);
    await this.view(feed, description);
    return feed;
  }

  view(feed: Feed, { posted }: Description): Promise<void> {
    // An owner here may not have heard yet of a message that another node has accepted.
    return posted ? this.#syncFeed(feed) : feed.refresh();
  }

  async command(feed: Feed, command: Command): Promise<boolean> {
    const outgoing = toPost(command);
    const posted = await this.#inOrder(feed.id, () => this.#cluster.post(feed.id, outgoing));
    if (posted.kind === 'known') {
      if (posted.digest !== outgoing.key?.digest) throw keyConflict(outgoing.key?.name ?? '');
      return false;
    }
    // `posted.owned` may refer to an actor here that is closing, and then the conversation needs a new owner.
    const wasHere = this.#actors.has(feed.id);
    await this.#actors.untilLoadedOrClosed(feed.id);
    if ((!posted.owned || wasHere) && this.#env.agents.find(feed.agent)) await this.#sweeper.claimIfRoom(feed.id);
    // The command is already stored, so it must not reject just because the feed could not be refreshed.
    await this.#syncFeed(feed).catch(() => undefined);
    return ONE_WAY.has(command.type) || this.#awaitReply(feed, posted.ticket);
  }

  async catchUp(feed: Feed): Promise<void> {
    this.#opened.add(feed);
    await this.#posting.get(feed.id);
    await this.#syncFeed(feed);
  }

  release(feed: Feed): Promise<void> {
    this.#opened.delete(feed);
    return this.#actors.unload(feed.id);
  }

  resume(id: string): Promise<Resumption> {
    return this.#sweeper.claimIfRoom(id);
  }

  async resumeAll(): Promise<string[]> {
    await this.#cluster.join();
    this.#takesAll = true;
    this.#sweeper.start();
    return this.#sweeper.sweep();
  }

  close(): void {
    this.#sweeper.close();
    this.#relay.close();
    this.#cluster.stopRetrying();
  }

  #wants(id: string): boolean {
    const feed = this.#feeds.find(id);
    return this.#takesAll || (feed?.watched === true && this.#opened.has(feed));
  }

  async #receive(hint: Hint): Promise<void> {
    const actor = this.#actors.find(hint.id);
    if (actor && (hint.type === 'mail' || hint.type === 'vacant')) return actor.caughtUp();
    await Promise.all([
      this.#relay.receive(hint),
      hint.type === 'vacant' && this.#wants(hint.id) && this.#sweeper.sweep(),
    ]);
  }

  async #syncFeed(feed: Feed): Promise<void> {
    await this.#actors.untilLoadedOrClosed(feed.id);
    const actor = this.#actors.find(feed.id);
    await actor?.caughtUp().catch((error) => {
      if (!actor.closing) throw error;
    });
    // If it has just lost the conversation, or was closed as soon as it had loaded, the store has the truth.
    await (actor ? actor.closing : this.#actors.untilLoadedOrClosed(feed.id));
    await feed.refresh();
  }

  #inOrder<T>(id: string, post: () => Promise<T>): Promise<T> {
    const posted = (this.#posting.get(id) ?? Promise.resolve()).then(post);
    const done: Promise<unknown> = posted
      .catch(() => undefined)
      .then(() => this.#posting.get(id) === done && this.#posting.delete(id));
    this.#posting.set(id, done);
    return posted;
  }

  async #awaitReply(feed: Feed, ticket: string): Promise<boolean> {
    const { clock } = this.#env;
    let changed = () => {};
    const unwatch = feed.watch(() => changed());
    try {
      for (const deadline = clock.now() + REPLY_MS; clock.now() < deadline; ) {
        const change = new Promise<void>((resolve) => {
          changed = resolve;
        });
        const reply = await this.#cluster.replyTo(ticket).catch((error) => Promise.reject(feed.ended ?? error));
        if (reply !== undefined) return await feed.refresh().then(() => readReply(reply));
        if (feed.ended) throw feed.ended;
        await within(clock, REPLY_POLL_MS, change);
      }
      throw new MeanwhileError(
        'busy',
        'No node has room for the conversation. The command is stored, and will take effect.',
      );
    } finally {
      unwatch();
    }
  }
}

function toPost(command: Command): CommandToPost {
  if (command.type !== 'send') return { command: writeCommand(command) };
  const { boxes, key, files } = command;
  const text = boxes[0]?.type === USER_MESSAGE ? boxes[0].contents : null;
  return {
    command: writeCommand({ ...command, key: key && { name: key.name }, files: undefined }),
    files,
    message: { text },
    key: key?.digest ? { name: key.name, digest: key.digest } : undefined,
  };
}
