import { hasCode, MeanwhileError, messageOf, type Stall } from '../../base/errors.js';
import { HistoryError } from '../../boxes/ledger.js';
import { type CallRecord, dueAtOf } from '../../domain/calls.js';
import type { Command, Reply } from '../../domain/commands.js';
import { isUnfinished } from '../../domain/overview.js';
import { damaged } from '../../store/damage.js';
import { readBoxes } from '../../store/pages.js';
import { COMMANDS_PER_READ, readCommand } from '../../store/posted.js';
import { busy, type Description, type Lease, type TimedBox } from '../../store/store.js';
import { TOOL_EXIT_MS } from '../calls/run-call.js';
import { RunningCalls } from '../calls/running-calls.js';
import { delayUntil, within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { recordDeadlines } from '../journal/call-records.js';
import { Journal } from '../journal/journal.js';
import type { StepOptions } from '../journal/steps.js';
import type { KeptThreads } from '../turns/kept-threads.js';
import { TurnLoop } from '../turns/turn-loop.js';
import { applyCommand, type CommandTarget } from './commands.js';
import { Outbox, type TreeDelivery } from './outbox.js';
import { takeOver } from './takeover.js';

/** What an actor is given, besides the conversation that it owns. */
export interface ActorParts {
  readonly env: Environment;
  readonly feeds: Feeds;
  readonly keptThreads: KeptThreads;
  readonly delivery: TreeDelivery;
  /** Rejects with `not_found`, or with `busy` while a live owner has the conversation. */
  claim(id: string): Promise<Lease>;
  readonly hooks: {
    /** Nobody else need look after the conversation: it has been loaded, or the user has given it up. */
    taken(id: string): void;
    parked(id: string, dueAt: number | undefined): void;
    /** A write has failed for good. */
    broken(id: string): void;
    /** Whether a child whose agent is missing here is to be given up, and not left for another process. */
    isOrphan(description: Description): boolean;
    /** It is damaged, or too large. */
    unloadable(id: string, reason: MeanwhileError): void;
  };
}

/** Whether loading a conversation has failed in a way that another try will not mend. */
export function cannotBeLoaded(error: unknown): error is MeanwhileError & Stall {
  return hasCode(error, 'store_damaged') || hasCode(error, 'limit_exceeded');
}

/**
 * The owner of one conversation, from claim to release. Commands change the journal. After each commit, `#act` brings
 * the tools and the model in line with what is now stored.
 */
export class Actor {
  readonly feed: Feed;
  readonly #env: Environment;
  readonly #lease: Lease;
  readonly #journal: Journal;
  readonly #calls: RunningCalls;
  readonly #turns: TurnLoop;
  readonly #outbox: Outbox;
  readonly #hooks: ActorParts['hooks'];
  readonly #target: CommandTarget;
  readonly #onClosed: () => void;
  /** Until it is `started`, it stores commands but runs no tool and no turn. */
  #phase: 'loaded' | 'starting' | 'started' = 'loaded';
  #closing: Promise<void> | undefined;
  #collecting: Promise<void> | undefined;
  #fault: Stall | undefined;
  #cancelEviction = () => {};
  #cancelDeadline = () => {};
  /** Commands that are not stored yet. Any of them may bring work, so they put off eviction. */
  #commands = 0;
  /** How many of those have come through `apply`. */
  #unposted = 0;

  private constructor(
    { env, feeds, keptThreads, delivery, hooks }: ActorParts,
    lease: Lease,
    history: TimedBox[],
    onClosed: () => void,
  ) {
    const agent = env.agents.of(lease.description);
    const feed = feeds.of(lease.description);
    this.#hooks = hooks;
    this.feed = feed;
    this.#env = env;
    this.#lease = lease;
    this.#onClosed = onClosed;
    const journal = new Journal(lease, history, env.clock, {
      outputOf: (callId) => feed.outputOf(callId),
      committed: (stored, boxes, endings) => {
        feed.publish(stored, boxes);
        for (const [callId, ending] of endings) this.#calls.end(callId, ending);
        this.#act();
      },
      rewinding: () => this.#turns.halt(new MeanwhileError('store_failed', 'A write to the store failed.')),
      writeFailureChanged: () => this.#showWriteFailure(),
      broken: (error) => this.#break(error),
    });
    this.#journal = journal;
    this.#calls = new RunningCalls(env, agent, journal, feed, () => this.#setTimers());
    this.#turns = new TurnLoop({ env, agent, journal, feed }, keptThreads, () => this.#setTimers());
    this.#outbox = new Outbox(env, delivery, journal, feed);
    hooks.taken(feed.id);
    this.#target = {
      agent,
      journal,
      turns: this.#turns,
      readKey: (key) => env.store.readKey(feed, key),
      readParentKey: async (key) => {
        const parent = feed.parent === undefined ? undefined : await env.store.describe(feed.parent);
        return parent && env.store.readKey(parent, key);
      },
    };
    feed.attachActor(lease.description, history);
    lease.lost.addEventListener('abort', () => this.#break(lease.lost.reason));
  }

  /** Claims a conversation and deals with the calls that its last owner left running. Call `start` to resume its work. */
  static async load(parts: ActorParts, id: string, onClosed: () => void): Promise<Actor> {
    const lease = await parts.claim(id);
    let actor: Actor | undefined;
    try {
      const { damage, boxCount } = lease.description;
      if (damage) throw damage;
      if (parts.env.agents.of(lease.description).missing && !parts.hooks.isOrphan(lease.description)) throw busy(id);
      const history = await readBoxes(parts.env.store, lease.description, 0, boxCount);
      // The boxes are also gone if the conversation has just been deleted. That is a lost lease, and not `not_found`,
      // because commands for a new conversation with this ID may be waiting for the same load.
      if (history.length < boxCount)
        throw (await parts.env.store.exists(lease.description))
          ? damaged(`box ${history.length + 1} is missing`)
          : busy(id);
      // The answer to a claim can come so late that another owner has written since, and viewers here have seen that.
      if (parts.feeds.of(lease.description).snapshot.boxCount > history.length) throw busy(id);
      actor = new Actor(parts, lease, history, onClosed);
      const journal = actor.#journal;
      lease.lost.throwIfAborted();
      const { agent } = actor.#target;
      const tookOver = journal.step(() => takeOver(journal, agent, lease.crashed));
      await journal.steps.unlessWriteFails(Promise.all([tookOver, actor.#collect()]));
      return actor;
    } catch (thrown) {
      const error = thrown instanceof HistoryError ? damaged(`box ${thrown.position} is not valid`) : thrown;
      await (actor ? actor.close() : lease.release().catch(() => undefined));
      if (cannotBeLoaded(error)) {
        parts.feeds.find(lease.description)?.detachActor({ code: error.code, message: error.message });
        parts.hooks.unloadable(id, error);
      }
      throw error;
    }
  }

  /** Resumes the work, but only after the commands given so far, so that a `stop` or a `cancel` starts nothing. */
  start(): void {
    if (this.#phase !== 'loaded') return;
    this.#phase = 'starting';
    // It rejects only if the journal is broken, which `#break` deals with.
    this.#command(() => {
      this.#phase = 'started';
    }).catch(() => undefined);
  }

  /** Set once the actor takes no more commands, and resolved once the conversation is free. */
  get closing(): Promise<void> | undefined {
    return this.#closing;
  }

  /** Whether it has nothing to do, or only waits for a time, a person or another system. */
  get idle(): boolean {
    const { overview, steps } = this.#journal;
    const working = this.#commands > 0 || this.#calls.busy || steps.writeFailure !== undefined;
    return this.#phase === 'started' && !working && !isUnfinished(overview);
  }

  /** Resolves once nothing is on its way to a parent or a child. */
  get delivering(): Promise<void> {
    return this.#outbox.sent;
  }

  /**
   * Takes a command that has not been posted, after those that have. Resolves once its effect is stored; with false if it
   * had none. If the store refuses the write, it rejects and has no effect.
   */
  apply(command: Command): Promise<boolean> {
    // It rejects only if the journal is broken, and then so does the command.
    this.#collect().catch(() => undefined);
    const applyIfOwner = () => {
      // A command that changes nothing makes no write, so nothing else would find that the conversation is deleted.
      this.#lease.lost.throwIfAborted();
      return applyCommand(this.#target, command);
    };
    this.#unposted += 1;
    return this.#command(applyIfOwner, { failFast: true }).finally(() => {
      this.#unposted -= 1;
    });
  }

  /**
   * Resolves once every earlier command has had its effect stored, whether it was given here or left for the owner; or
   * once the status says that the store refuses to.
   */
  caughtUp(): Promise<void> {
    const { steps } = this.#journal;
    if (steps.writeFailure) return Promise.resolve();
    return steps.unlessWriteFails(this.#collect()).catch((error) => {
      if (error !== steps.writeFailure) throw error;
    });
  }

  /** Unloads an idle conversation, which its deadline, if it has one, will load again. */
  park(): void {
    const dueAt = dueAtOf(this.#journal.calls);
    const { limits } = this.#env;
    // The model has finished its response, so this counts as the end of its turn.
    if (this.#journal.control.wait) this.#journal.record.faultsPassed();
    this.#turns.keepThread(limits.threadMs - this.#unloadAfterMs());
    void this.close().then(() => this.#hooks.parked(this.feed.id, dueAt));
  }

  /** Leaves unfinished work for the next owner. Never rejects. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  /** Applies the posted commands. The reply to each is stored together with its effect. */
  #collect(): Promise<void> {
    const journal = this.#journal;
    this.#collecting ??= this.#command(async () => {
      this.#collecting = undefined;
      // A closing actor leaves them to the next owner, unless a later command would then overtake them.
      const posted = this.#closing && this.#unposted === 0 ? [] : await this.#lease.commands();
      for (const { ticket, command } of posted) {
        if (!journal.hasReply(ticket))
          journal.addReply(ticket, JSON.stringify(await this.#reply(readCommand(command))));
      }
      return posted.length === COMMANDS_PER_READ;
    }).then((more) => (more ? this.#collect() : undefined));
    return this.#collecting;
  }

  async #reply(command: Command): Promise<Reply> {
    try {
      return { done: await applyCommand(this.#target, command) };
    } catch (error) {
      if (!(error instanceof MeanwhileError) || error.code === 'store_failed') throw error;
      const { code, message } = error;
      // A worker or a sender of messages does not wait for the reply, so the log may be the only place that tells.
      if (code === 'unknown_command') this.#env.logger?.warn({ conversation: this.feed.id, code }, 'command refused');
      return { code, message };
    }
  }

  #command<T>(work: () => T | Promise<T>, options: StepOptions = {}): Promise<T> {
    this.#cancelEviction();
    this.#commands += 1;
    return this.#journal.steps.add(work, options).finally(() => {
      this.#commands -= 1;
      this.#act();
    });
  }

  #act(): void {
    if (this.#closing || this.#phase !== 'started') return;
    this.#calls.start(this.#journal.stored.calls);
    this.#turns.wake();
    this.#outbox.wake();
    this.#setTimers();
  }

  #setTimers(): void {
    if (this.#closing || this.#phase !== 'started' || this.#journal.steps.writeFailure) return;
    const { clock } = this.#env;
    const journal = this.#journal;
    const dueAt = dueAtOf(journal.stored.calls);
    this.#cancelDeadline();
    this.#cancelEviction();
    // It rejects only if the journal is broken, which `#break` deals with.
    const expire = () => void this.#command(() => recordDeadlines(journal)).catch(() => undefined);
    if (dueAt !== undefined && dueAt <= clock.now()) expire();
    else if (dueAt !== undefined) this.#cancelDeadline = clock.after(delayUntil(clock, dueAt), expire);
    if (this.idle && !isUnfinished(journal.stored) && !this.#expectsResult()) {
      this.#cancelEviction = clock.after(this.#unloadAfterMs(), () => this.park());
    }
  }

  #unloadAfterMs(): number {
    const { idleMs, parkMs } = this.#env.limits;
    return this.#journal.calls.length > 0 ? parkMs : idleMs;
  }

  /** Whether the open turn waits for a child, or for a timer due within `waitMs`. Parking would lose its prompt cache. */
  #expectsResult(): boolean {
    const soon = this.#env.clock.now() + this.#env.limits.waitMs;
    const isExpected = ({ phase }: CallRecord) =>
      phase.kind === 'deferred' &&
      (phase.child || (phase.otherwise && phase.dueAt !== undefined && phase.dueAt <= soon));
    return this.#turns.inTurn && this.#journal.calls.some(isExpected);
  }

  async #close(): Promise<void> {
    this.#cancelEviction();
    this.#cancelDeadline();
    this.#outbox.close();
    this.#calls.startNoMore();
    this.#journal.steps.stopRetrying();
    const reason = new MeanwhileError('closed', 'The conversation was closed.');
    // Commands and results that came earlier are stored first. If that fails, `#break` has already said why.
    await this.#journal.step(() => this.#turns.halt(reason)).catch(() => this.#turns.halt(reason));
    await within(this.#env.clock, TOOL_EXIT_MS, this.#calls.abandon());
    await this.#journal.close(reason).catch(() => undefined);
    // If this cannot be written, the next owner takes it for a crash, which is safe.
    await this.#lease.release().catch(() => undefined);
    this.feed.detachActor(this.#fault);
    this.#onClosed();
  }

  #showWriteFailure(): void {
    const { steps } = this.#journal;
    const { logger } = this.#env;
    const show = () => this.#closing || this.feed.showWriteFailure(steps.writeFailure);
    if (steps.writeFailure) {
      logger?.warn({ conversation: this.feed.id, code: steps.writeFailure.code }, 'write refused, retrying');
      show();
    } else {
      logger?.info({ conversation: this.feed.id }, 'writes work again');
      // Commands may have been posted meanwhile, and the status must not say `quiet` before they are collected.
      this.#collect().then(show, show);
    }
  }

  #break(error: unknown): void {
    const code = hasCode(error, 'busy') || hasCode(error, 'store_damaged') ? error.code : 'store_failed';
    if (code !== 'busy' && !this.#closing) this.#fault = { code, message: messageOf(error) };
    if (this.#fault) this.#hooks.broken(this.feed.id);
    this.#env.logger?.warn({ conversation: this.feed.id, code }, 'write refused');
    void this.#calls.abandon();
    void this.close();
  }
}
