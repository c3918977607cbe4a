import pLimit from 'p-limit';
import { hasCode, MeanwhileError } from '../../base/errors.js';
import { childOf } from '../../domain/calls.js';
import { isUnfinished, nextWake, type Snapshot } from '../../domain/overview.js';
import type { Description, Identity } from '../../store/store.js';
import type { Actor } from '../actor/actor.js';
import type { Actors } from '../actor/actors.js';
import { cannotBeLoaded } from '../actor/loading.js';
import { warnNotPolled } from '../calls/polls.js';
import { delayUntil } from '../clock.js';
import { coalesced } from '../coalesced.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { NoRoom } from '../memory.js';
import { needsOnlyPolls, ParkedPolls } from './parked-polls.js';

/** Another process can die, or store a deadline, at any time. */
const SWEEP_MS = 1000;
/** A conversation that fails here is left alone for twice as long each time, up to this. */
const MAX_PAUSE_MS = 60_000;
/** How long a child whose agent is missing here is left for a process that has that agent, as in a rolling deploy. */
const ORPHAN_MS = 5 * SWEEP_MS;
const DUE_PER_READ = 100;
/** Small, so that nodes which sweep at the same time each get a share. */
const AT_ONCE = 8;

/** `taken` means that another owner has it or it is gone, and `full` that this node has no room. */
export type Claim = 'resumed' | 'taken' | 'full' | 'failed';

/**
 * The one loop that gives an owner to work that has none: after a crash or a close, at a deadline, or for a posted
 * command. After `takeAll` it asks the store for such work, and holds nothing for any conversation. Until then it looks
 * only after those that this runtime has parked, has posted to, or follows.
 */
export class Sweeper {
  readonly #env: Environment;
  readonly #actors: Actors;
  readonly #feeds: Feeds;
  readonly #polls: ParkedPolls;
  readonly #onSweep: () => void;
  readonly #sweep = coalesced(() => this.#sweepOnce());
  readonly #followed = new WeakSet<Feed>();
  /** When to look at each conversation again, until `takeAll`. */
  #reminders: Map<string, number> | undefined = new Map();
  readonly #paused = new Map<string, { readonly until: number; readonly ms: number }>();
  /**
   * The incarnation, by ID, of each unfinished conversation that sweeps leave alone, until it is next loaded here or has
   * another owner. A later conversation with the same ID is not left alone.
   */
  readonly #left = new Map<string, string>();
  #leaves: ((description: Description) => boolean) | undefined;
  /** When each child whose agent is missing was first found in need of an owner, by its incarnation. */
  readonly #orphans = new Map<string, number>();
  #timer: { readonly at: number; readonly keepAlive: boolean; cancel(): void } | undefined;
  #closed = false;

  /** `onSweep` is called whenever it asks the store for work. */
  constructor(env: Environment, actors: Actors, feeds: Feeds, onSweep: () => void) {
    this.#onSweep = onSweep;
    this.#env = env;
    this.#actors = actors;
    this.#feeds = feeds;
    this.#polls = new ParkedPolls(env, {
      news: (id, callId) => this.claim(id, (actor) => actor.jobHasNews(callId)),
      cannotPoll: (id) => {
        warnNotPolled(env, id);
        this.pause(id);
      },
    });
  }

  /** Returns the conversations that it takes at once. Later sweeps take over no work for which `leaves` holds. */
  async takeAll(leaves?: (description: Description) => boolean): Promise<string[]> {
    this.#reminders = undefined;
    this.#leaves = undefined;
    this.#left.clear();
    return this.#sweep().finally(() => {
      this.#leaves = leaves;
    });
  }

  /** The user has paused its work here. */
  leave({ id, incarnation }: Identity): void {
    if (!this.#reminders) this.#left.set(id, incarnation);
  }

  /** Whether a child whose agent is missing here has needed an owner for so long that no process can have that agent. */
  isOrphan({ id, incarnation }: Description): boolean {
    const now = this.#env.clock.now();
    for (const [known, since] of this.#orphans) if (since + MAX_PAUSE_MS < now) this.#orphans.delete(known);
    const since = this.#orphans.get(incarnation) ?? now;
    this.#orphans.set(incarnation, since);
    if (now < since + ORPHAN_MS) this.remind(id, since + ORPHAN_MS);
    return now >= since + ORPHAN_MS;
  }

  /** For as long as the feed is watched, its conversation and the children that it waits for are looked after. */
  follow(feed: Feed): void {
    this.#followed.add(feed);
    this.feedWatched();
  }

  unfollow(feed: Feed): void {
    this.#followed.delete(feed);
  }

  feedWatched(): void {
    if (this.#feeds.watched.size > 0) this.#schedule(this.#env.clock.now() + SWEEP_MS, false);
  }

  /** The process is kept alive until then. */
  remind(id: string, at = this.#env.clock.now() + SWEEP_MS): void {
    this.#reminders?.set(id, at);
    this.#schedule(at, true);
  }

  /** Its owner here sees to its deadlines, or the user has given it up. */
  forget(id: string): void {
    this.#left.delete(id);
    if (!this.#reminders?.delete(id) || this.#reminders.size > 0) return;
    this.#cancelTimer();
    this.feedWatched();
  }

  /** Its actor here has been unloaded for having nothing to do. */
  parked(id: string, dueAt: number | undefined): void {
    // A command can have been posted just before the release.
    if (this.#reminders) void this.#look(id).catch(() => this.remind(id));
    else if (dueAt !== undefined) this.remind(id, dueAt);
  }

  /** Another node says that the conversation needs an owner. */
  async vacated(id: string): Promise<void> {
    const wanted = this.#reminders?.has(id) ?? true;
    if (wanted || this.#feeds.named(id).some((feed) => this.#follows(feed))) await this.#look(id);
  }

  /** It failed here, so it is not tried again at once. */
  pause(id: string): void {
    const ms = Math.min(2 * (this.#paused.get(id)?.ms ?? SWEEP_MS / 2), MAX_PAUSE_MS);
    this.#paused.set(id, { until: this.#env.clock.now() + ms, ms });
  }

  /** Becomes the owner if there is room, which an idle conversation gives up if need be. A failure is logged. */
  async claim(id: string, work?: (actor: Actor) => Promise<void>): Promise<Claim> {
    const { store, logger } = this.#env;
    if (store.cluster && !this.#actors.has(id) && !this.#actors.makeRoom(store.cluster.capacity)) return 'full';
    try {
      await this.#actors.use(id, (actor) => work?.(actor));
      return 'resumed';
    } catch (error) {
      if (error instanceof NoRoom) {
        this.remind(id);
        return 'full';
      }
      if (hasCode(error, 'busy') || hasCode(error, 'closed') || hasCode(error, 'not_found')) return 'taken';
      logger?.warn({ conversation: id, code: error instanceof MeanwhileError ? error.code : undefined }, 'not resumed');
      this.pause(id);
      if (!cannotBeLoaded(error)) this.remind(id, this.#paused.get(id)?.until);
      return 'failed';
    }
  }

  /** Loads the conversation, and each child that it waits for, if it has something to do now and nobody is doing it. */
  async resumeTree(id: string, isAwaited = false): Promise<void> {
    const snapshot = await this.#look(id, isAwaited);
    if (snapshot) await this.resumeChildren(snapshot);
  }

  /** Like `resumeTree`, unless the conversation is one that sweeps leave to another process. */
  async resumeIfWanted(id: string): Promise<void> {
    const description = this.#leaves && (await this.#env.store.describe(id));
    if (!description || !this.#leaves?.(description)) await this.resumeTree(id);
  }

  async resumeChildren({ calls }: Snapshot): Promise<void> {
    for (const child of calls.map(childOf)) if (child) await this.resumeTree(child.id, true);
  }

  close(): void {
    this.#closed = true;
    this.#polls.close();
    this.#cancelTimer();
  }

  #follows(feed: Feed): boolean {
    return feed.watched && this.#followed.has(feed) && !feed.fault && !feed.ended;
  }

  /** Claims one conversation if it needs an owner now, and otherwise notes when it next may. */
  async #look(id: string, isAwaited = false): Promise<Snapshot | undefined> {
    const { store, agents, clock } = this.#env;
    const loaded = this.#actors.find(id);
    if (loaded) return loaded.feed.snapshot;
    const stored = await store.describe(id);
    if (!stored || this.#closed || !agents.canRun(stored)) return stored;
    // Its owner can leave before it has collected a command.
    const dueAt = stored.owned ? stored.posted && clock.now() + SWEEP_MS : this.#needsOwnerAt(stored, isAwaited);
    if (dueAt === undefined) return stored;
    const at = Math.max(dueAt, this.#paused.get(id)?.until ?? 0);
    if (at > clock.now()) this.remind(id, at);
    else if ((await this.#wake(id, stored)) === 'full') this.remind(id);
    return stored;
  }

  /** Like `claim`, but a conversation that is due only for a poll stays parked. */
  async #wake(id: string, stored: Description | undefined): Promise<Claim | 'polled'> {
    if (!stored || !needsOnlyPolls(stored, this.#env.clock.now())) return this.claim(id);
    try {
      const next = await this.#actors.whileUnloaded(id, () => this.#polls.start(id));
      if (next !== undefined) this.remind(id, next);
      return 'polled';
    } catch (error) {
      if (!hasCode(error, 'busy') && !hasCode(error, 'not_found')) this.pause(id);
      this.remind(id);
      return 'taken';
    }
  }

  #needsOwnerAt(stored: Description, isAwaited: boolean): number | undefined {
    // The attempt to load a damaged child is what tells its parent.
    return isUnfinished(stored) || stored.posted || (isAwaited && stored.damage) ? 0 : nextWake(stored);
  }

  async #sweepOnce(): Promise<string[]> {
    const now = this.#env.clock.now();
    this.#cancelTimer();
    for (const [id, { until }] of this.#paused) if (until + MAX_PAUSE_MS < now) this.#paused.delete(id);
    if (this.#closed) return [];
    if (this.#reminders) return this.#sweepOwn(this.#reminders).then(() => []);
    this.#onSweep();
    try {
      return await this.#sweepStore();
    } finally {
      this.#schedule(this.#env.clock.now() + SWEEP_MS, false);
    }
  }

  async #sweepOwn(reminders: Map<string, number>): Promise<void> {
    const now = this.#env.clock.now();
    const due = [...reminders].flatMap(([id, at]) => (at <= now && reminders.delete(id) ? id : []));
    await Promise.all([
      pLimit(AT_ONCE).map(due, (id) => this.#look(id).catch(() => this.remind(id))),
      this.#resumeFollowed(() => true),
    ]);
    this.feedWatched();
    const next = [...reminders.values()].reduce((min, at) => Math.min(min, at), Number.POSITIVE_INFINITY);
    if (reminders.size > 0) this.#schedule(next, true);
  }

  async #resumeFollowed(matters: (feed: Feed) => boolean): Promise<void> {
    const followed = [...this.#feeds.watched].filter((feed) => this.#follows(feed) && matters(feed));
    // A read that fails is tried again at the next sweep.
    await pLimit(AT_ONCE).map(followed, ({ id }) => this.resumeTree(id).catch(() => undefined));
  }

  async #sweepStore(): Promise<string[]> {
    const { store, agents, clock } = this.#env;
    const taken = new Set<string>();
    const polled = new Set<string>();
    const claimEach = (ids: readonly string[], claim: (id: string) => Promise<Claim | 'polled'>) =>
      pLimit(AT_ONCE).map(ids, async (id) => {
        const isDone = taken.has(id) || polled.has(id);
        if (this.#closed || isDone || (this.#paused.get(id)?.until ?? 0) > clock.now()) return undefined;
        const outcome = await claim(id);
        if (outcome === 'resumed') taken.add(id);
        if (outcome === 'polled') polled.add(id);
        return outcome;
      });
    // If the read fails, the claim finds out why.
    const wake = async (id: string) => this.#wake(id, await store.describe(id).catch(() => undefined));
    await claimEach(await this.#wanted(await store.abandoned(agents.names)), (id) => this.claim(id));
    // Work that was left alone is wanted again once somebody here waits for it, or for its parent.
    if (this.#left.size > 0)
      await this.#resumeFollowed(({ id, snapshot }) => this.#left.has(id) || snapshot.calls.some(childOf));
    while (!this.#closed) {
      const known = await store.due(agents.names, DUE_PER_READ + this.#paused.size);
      const now = clock.now();
      const outcomes = await claimEach(
        known.flatMap(({ id, dueAt }) => (dueAt <= now ? id : [])),
        wake,
      );
      // Only a runtime that has no room, or that found nothing to load, waits before it looks again.
      if (outcomes.includes('polled') || (outcomes.includes('resumed') && !outcomes.includes('full'))) continue;
      const next = known.find(({ dueAt }) => dueAt > now)?.dueAt ?? Number.POSITIVE_INFINITY;
      if (known.length > 0) this.#schedule(Math.min(next, now + SWEEP_MS), true);
      break;
    }
    return [...taken];
  }

  async #wanted(abandoned: readonly Identity[]): Promise<string[]> {
    const listed = new Set(abandoned.map(({ id }) => id));
    const isLeft = ({ id, incarnation }: Identity) => this.#left.get(id) === incarnation;
    for (const id of this.#left.keys()) if (!listed.has(id) && !this.#actors.has(id)) this.#left.delete(id);
    for (const found of this.#leaves ? abandoned : []) {
      const description = isLeft(found) ? undefined : await this.#env.store.describe(found.id);
      if (description && this.#leaves?.(description)) this.leave(description);
    }
    return abandoned.flatMap((found) => (isLeft(found) ? [] : found.id));
  }

  /** The process is kept alive only while there is a deadline to wait for. */
  #schedule(wanted: number, keepsAlive: boolean): void {
    const at = Math.min(wanted, this.#timer?.at ?? wanted);
    const keepAlive = keepsAlive || this.#timer?.keepAlive === true;
    if (this.#closed || (this.#timer?.at === at && this.#timer.keepAlive === keepAlive)) return;
    const { clock } = this.#env;
    this.#cancelTimer();
    const sweep = () => {
      this.#timer = undefined;
      // A sweep that fails is followed by another.
      this.#sweep().catch(() => undefined);
    };
    this.#timer = { at, keepAlive, cancel: clock.after(delayUntil(clock, at), sweep, { keepAlive }) };
  }

  #cancelTimer(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }
}
