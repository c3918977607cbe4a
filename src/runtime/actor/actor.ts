import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { HistoryError } from '../../boxes/ledger.js';
import type { CallControl } from '../../domain/control.js';
import { dueAtOf, isUnfinished } from '../../domain/control.js';
import { damaged } from '../../store/damage.js';
import { readBoxes } from '../../store/pages.js';
import { busy, notFound, type TimedBox } from '../../store/store.js';
import type { Stall } from '../../view/events.js';
import { reportOpenCalls } from '../calls/call-reports.js';
import { TOOL_EXIT_MS } from '../calls/run-call.js';
import { RunningCalls } from '../calls/running-calls.js';
import { delayUntil, within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { recordDeadlines } from '../journal/call-records.js';
import { Journal } from '../journal/journal.js';
import type { StepOptions } from '../journal/steps.js';
import { TurnLoop } from '../turns/turn-loop.js';
import type { Command, CommandTarget } from './commands.js';
import { applyCommand } from './commands.js';
import type { TreeDelivery } from './outbox.js';
import { Outbox } from './outbox.js';
import type { Claim, Ownership } from './ownership.js';
import { takeOver } from './takeover.js';

/** What an actor is given, besides the conversation that it owns. */
export interface ActorParts {
  readonly env: Environment;
  readonly feeds: Feeds;
  readonly claim: Claim;
  readonly delivery: TreeDelivery;
  /** Told of the conversation's deadline when it is parked, so that it is loaded again then. */
  readonly alarms: { set(id: string, dueAt: number): void; clear(id: string): void };
}

/**
 * The owner of one conversation, from claim to release. Commands change the journal. After each commit, `#act` brings
 * the tools and the model in line with what is now stored.
 */
export class Actor {
  readonly feed: Feed;
  readonly #env: Environment;
  readonly #ownership: Ownership;
  readonly #journal: Journal;
  readonly #calls: RunningCalls;
  readonly #turns: TurnLoop;
  readonly #outbox: Outbox;
  readonly #alarms: ActorParts['alarms'];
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

  private constructor(
    { env, feeds, delivery, alarms }: ActorParts,
    ownership: Ownership,
    history: TimedBox[],
    onClosed: () => void,
  ) {
    const agent = env.agents.get(ownership.description.agent);
    const feed = feeds.of(ownership.description);
    this.#alarms = alarms;
    this.feed = feed;
    this.#env = env;
    this.#ownership = ownership;
    this.#onClosed = onClosed;
    const journal = new Journal(ownership, history, env.clock, {
      outputOf: (callId) => feed.outputOf(callId),
      committed: (stored, boxes, endings) => {
        feed.publish(stored, boxes);
        for (const [callId, ending] of endings) this.#calls.end(callId, ending);
        this.#act();
      },
      rewinding: () => this.#turns.halt(new MeanwhileError('store_failed', 'A write to the store failed.')),
      refusalChanged: () => this.#showRefusal(),
      broken: (error) => this.#break(error),
    });
    this.#journal = journal;
    this.#calls = new RunningCalls(env, agent, journal, feed, () => this.#setTimers());
    this.#turns = new TurnLoop(env, agent, journal, feed, () => this.#setTimers());
    this.#outbox = new Outbox(env, delivery, journal, feed, () => void this.close());
    alarms.clear(feed.id);
    this.#target = {
      agent,
      journal,
      turns: this.#turns,
      readKey: (key) => env.store.readKey(feed.id, key),
      readParentKey: async (key) => (feed.parent === undefined ? undefined : env.store.readKey(feed.parent, key)),
    };
    feed.attachActor(ownership.description, history);
    ownership.lost?.addEventListener('abort', () => this.#break(ownership.lost?.reason));
  }

  /** Claims a conversation and deals with the calls that its last owner left running. Call `start` to resume its work. */
  static async load(parts: ActorParts, id: string, onClosed: () => void): Promise<Actor> {
    const ownership = await parts.claim(id);
    let actor: Actor | undefined;
    try {
      const { damage, boxCount } = ownership.description;
      if (damage) throw damage;
      const history = await readBoxes(parts.env.store, id, 0, boxCount);
      // In a cluster, the boxes are also gone if the conversation has just been deleted.
      if (history.length < boxCount)
        throw (await parts.env.store.describe(id)) ? damaged(`box ${history.length + 1} is missing`) : notFound(id);
      // The answer to a claim can come so late that another owner has written since, and viewers here have seen that.
      if (parts.feeds.of(ownership.description).snapshot.boxCount > history.length) throw busy(id);
      actor = new Actor(parts, ownership, history, onClosed);
      const journal = actor.#journal;
      ownership.lost?.throwIfAborted();
      const { tools } = actor.#target.agent;
      const tookOver = journal.step(() => takeOver(journal, tools, ownership.crashed));
      await journal.steps.unlessRefused(Promise.all([tookOver, actor.#collect()]));
      return actor;
    } catch (thrown) {
      const error = thrown instanceof HistoryError ? damaged(`box ${thrown.position} is not valid`) : thrown;
      await (actor ? actor.close() : ownership.release().catch(() => undefined));
      if (hasCode(error, 'store_damaged') || hasCode(error, 'limit_exceeded'))
        parts.feeds.find(id)?.detachActor({ code: error.code, message: error.message });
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
    const { control, steps } = this.#journal;
    const working = this.#commands > 0 || this.#calls.busy || steps.refusal !== undefined;
    return this.#phase === 'started' && !working && !isUnfinished(control);
  }

  /** Resolves once nothing is on its way to a parent or a child. */
  get delivering(): Promise<void> {
    return this.#outbox.sent;
  }

  history(): readonly ChatBox[] {
    return this.#journal.state.boxes().slice(0, this.#journal.stored.boxCount);
  }

  reportOpenCalls(ownCallId: ToolCallId): string {
    return reportOpenCalls(this.#journal, ownCallId);
  }

  /**
   * Resolves once the command's effect is stored; with false if it had none. If the store refuses it, it has none. In a
   * cluster it waits instead, as a write that failed there may have been stored.
   */
  apply(command: Command): Promise<boolean> {
    return this.#command(() => applyCommand(this.#target, command), { failFast: !this.#env.store.cluster });
  }

  /**
   * Resolves once every earlier command has had its effect stored, whether it was given here or left for the owner; or
   * once the status says that the store refuses to.
   */
  caughtUp(): Promise<void> {
    const { steps } = this.#journal;
    if (steps.refusal) return Promise.resolve();
    return steps.unlessRefused(this.#collect()).catch((error) => {
      if (error !== steps.refusal) throw error;
    });
  }

  /** Unloads an idle conversation, which its deadline, if it has one, will load again. */
  park(): void {
    const dueAt = dueAtOf(this.#journal.control);
    const { limits } = this.#env;
    this.#journal.record.parked();
    this.#turns.keepThread(limits.threadMs - this.#unloadAfterMs());
    void this.close().then(() => dueAt !== undefined && this.#alarms.set(this.feed.id, dueAt));
  }

  /** Leaves unfinished work for the next owner. Never rejects. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  #collect(): Promise<void> {
    this.#collecting ??= this.#command(async () => {
      this.#collecting = undefined;
      if (this.#closing) return false;
      const collected = await this.#ownership.collect?.((command) => applyCommand(this.#target, command));
      if (collected?.count) this.#journal.forceWrite();
      return collected?.more;
    }).then((more) => (more ? this.#collect() : undefined));
    return this.#collecting;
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
    this.#calls.start(this.#journal.stored.control.calls);
    this.#turns.wake();
    this.#outbox.wake();
    this.#setTimers();
  }

  #setTimers(): void {
    if (this.#closing || this.#phase !== 'started' || this.#journal.steps.refusal) return;
    const { clock } = this.#env;
    const journal = this.#journal;
    const dueAt = dueAtOf(journal.stored.control);
    this.#cancelDeadline();
    this.#cancelEviction();
    // It rejects only if the journal is broken, which `#break` deals with.
    const expire = () => void this.#command(() => recordDeadlines(journal)).catch(() => undefined);
    if (dueAt !== undefined && dueAt <= clock.now()) expire();
    else if (dueAt !== undefined) this.#cancelDeadline = clock.after(delayUntil(clock, dueAt), expire);
    if (this.idle && !isUnfinished(journal.stored.control) && !this.#expectsResult()) {
      this.#cancelEviction = clock.after(this.#unloadAfterMs(), () => this.park());
    }
  }

  #unloadAfterMs(): number {
    const { idleMs, parkMs } = this.#env.limits;
    return this.#journal.control.calls.length > 0 ? parkMs : idleMs;
  }

  /** Whether the open turn waits for a child, or for a timer due within `waitMs`. Parking would lose its prompt cache. */
  #expectsResult(): boolean {
    const soon = this.#env.clock.now() + this.#env.limits.waitMs;
    const isExpected = ({ phase }: CallControl) =>
      phase.kind === 'parked' && (phase.child || (phase.otherwise && phase.dueAt !== undefined && phase.dueAt <= soon));
    return this.#turns.inTurn && this.#journal.control.calls.some(isExpected);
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
    await this.#ownership.release().catch(() => undefined);
    this.feed.detachActor(this.#fault);
    this.#onClosed();
  }

  #showRefusal(): void {
    const { steps } = this.#journal;
    const { logger } = this.#env;
    const show = () => this.#closing || this.feed.showRefusal(steps.refusal);
    if (steps.refusal) {
      logger?.warn({ conversation: this.feed.id, code: steps.refusal.code }, 'write refused, retrying');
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
    this.#env.logger?.warn({ conversation: this.feed.id, code }, 'write refused');
    void this.#calls.abandon();
    void this.close();
  }
}
