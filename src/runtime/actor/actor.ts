import { hasCode, MeanwhileError, messageOf, type Stall } from '../../base/errors.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Command } from '../../domain/commands.js';
import { isHeld, isUnfinished, nextDeadline, nextWake } from '../../domain/overview.js';
import { bytesOf } from '../../store/pages.js';
import { busy, type Lease, type TimedBox } from '../../store/store.js';
import type { Agent } from '../agents/agent.js';
import type { Lineage } from '../agents/lookup.js';
import { Cancellations } from '../calls/cancellations.js';
import { CurrentAgent } from '../calls/current-agent.js';
import { Polls } from '../calls/polls.js';
import { TOOL_EXIT_MS } from '../calls/run-call.js';
import { RunningCalls } from '../calls/running-calls.js';
import { delayUntil, within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import { recordDeadlines, recordNews } from '../journal/deferral-records.js';
import { Journal } from '../journal/journal.js';
import type { StepOptions } from '../journal/steps.js';
import { Scripts } from '../scripts/scripts.js';
import { TurnLoop } from '../turns/turn-loop.js';
import { CommandIntake } from './command-intake.js';
import { type CommandTarget, commandTargetOf } from './command-target.js';
import { stallForTools } from './commands.js';
import { type ActorParts, type Place, readClaimed } from './loading.js';
import { Outbox } from './outbox.js';
import { expectsResult, unloadAfterMs } from './parking.js';
import { isOnHold } from './restored.js';
import { takeOver } from './takeover.js';
import { failedToLoad } from './unloadable.js';

/** How long a conversation that has no room stays to pass a command on to its children or its parent. */
const LEAVE_MS = 2000;

function closedError(): MeanwhileError {
  return new MeanwhileError('closed', 'The conversation was closed.');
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
  readonly #currentAgent: CurrentAgent;
  readonly #calls: RunningCalls;
  readonly #cancellations: Cancellations;
  readonly #polls: Polls;
  readonly #scripts: Scripts;
  readonly #turns: TurnLoop;
  readonly #outbox: Outbox;
  readonly #hooks: ActorParts['hooks'];
  readonly #target: CommandTarget;
  readonly #intake: CommandIntake;
  readonly #place: Place;
  #bytes = 0;
  /** The process is short of memory, so its scripts make no more calls, and it leaves once no tool is running. */
  #givesWay = false;
  /** Until it is `started`, it stores commands but runs no tool and no turn. */
  #phase: 'loaded' | 'starting' | 'started' = 'loaded';
  #closing: Promise<void> | undefined;
  /** Set while it waits for its running calls before it closes. It then stores commands and results, and starts nothing. */
  #drain: { readonly over: Promise<void>; end(): void } | undefined;
  #fault: Stall | undefined;
  #cancelEviction = () => {};
  #cancelDeadline = () => {};
  /** Commands that are not stored yet. Any of them may bring work, so they put off eviction. */
  #commands = 0;

  private constructor(
    { env, feeds, keptThreads, delivery, hooks }: ActorParts,
    lease: Lease,
    { agent, lineage, history }: { agent: Agent; lineage: Lineage; history: TimedBox[] },
    place: Place,
  ) {
    const feed = feeds.of(lease.description);
    this.#hooks = hooks;
    this.feed = feed;
    this.#env = env;
    this.#lease = lease;
    this.#place = place;
    const journal: Journal = new Journal(lease, history, env.clock, {
      outputOf: (callId) => feed.outputOf(callId),
      afterSteps: () => (this.#isActive && !this.#givesWay && !isOnHold(journal) ? this.#scripts.advance() : undefined),
      committed: (stored, boxes, endings) => {
        feed.publish(stored, boxes);
        for (const [callId, ending] of endings) this.#calls.end(callId, ending);
        this.#calls.goOnWithEarly();
        this.#scripts.showOutput();
        for (const { box } of boxes) this.#bytes += bytesOf(box);
        env.memory.resize(place.share, this.#bytes + this.#scripts.memoryBytes);
        this.#act();
      },
      rewinding: () => {
        this.#turns.halt(new MeanwhileError('store_failed', 'A write to the store failed.'));
        this.#scripts.unload();
        this.#calls.dropEarly();
      },
      writeFailureChanged: () => this.#showWriteFailure(),
      broken: (error) => this.#break(error),
    });
    this.#journal = journal;
    const currentAgent = new CurrentAgent(env, journal, agent, lineage, {
      // An empty step lets the calls and the scripts go on. It rejects only once the actor is closing.
      changed: () => void this.#command(() => {}).catch(() => undefined),
      failed: (stall) => this.#command(() => isUnfinished(journal.overview) && stallForTools(this.#target, stall)),
    });
    this.#currentAgent = currentAgent;
    const context = {
      env,
      journal,
      feed,
      currentAgent,
      get agent() {
        return currentAgent.value;
      },
    };
    this.#calls = new RunningCalls(context, () => this.#setTimers());
    this.#cancellations = new Cancellations(context, this.#calls, () => this.#act());
    this.#polls = new Polls(context, (callId) => this.jobHasNews(callId));
    this.#scripts = new Scripts(context, this.#calls);
    this.#turns = new TurnLoop(context, keptThreads, () => this.#setTimers());
    this.#outbox = new Outbox(env, delivery, journal, feed);
    hooks.taken(feed.id);
    this.#target = commandTargetOf(context, this.#calls, this.#turns);
    this.#intake = new CommandIntake(lease, this.#target, {
      step: (work, options) => this.#command(work, options),
      untilTools: () => this.#untilTools(),
      isClosing: () => this.#closing !== undefined,
    });
    place.share.holder = {
      unloadIfIdle: () => this.#unloadIfIdle(),
      unloadSoon: () => this.#giveWay(),
      stay: () => this.#stay(),
    };
    feed.attachActor(lease.description, history);
    lease.lost.addEventListener('abort', () => this.#break(lease.lost.reason));
  }

  /** Claims a conversation and deals with the calls that its last owner left running. Call `start` to resume its work. */
  static async load(parts: ActorParts, id: string, place: Place): Promise<Actor> {
    const lease = await parts.claim(id);
    let actor: Actor | undefined;
    try {
      const { bytes, ...read } = await readClaimed(parts, lease.description, place);
      // The answer to a claim can come so late that another owner has written since, and viewers here have seen that.
      if (parts.feeds.of(lease.description).snapshot.boxCount > read.history.length) throw busy(id);
      actor = new Actor(parts, lease, read, place);
      actor.#bytes = bytes;
      const journal = actor.#journal;
      lease.lost.throwIfAborted();
      const tookOver = journal.step(() => takeOver(journal, read.agent, lease.crashed));
      await journal.steps.unlessWriteFails(Promise.all([tookOver, actor.#intake.collect()]));
      return actor;
    } catch (thrown) {
      throw await failedToLoad(parts, lease, thrown, () => actor?.close() ?? lease.release().catch(() => undefined));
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

  /** Set once a drain has begun, and resolved when the actor begins to close. */
  get draining(): Promise<void> | undefined {
    return this.#drain?.over;
  }

  get #isAtWork(): boolean {
    return this.#calls.atWork || this.#cancellations.atWork;
  }

  get #isActive(): boolean {
    return this.#phase === 'started' && !this.#drain && !this.#closing;
  }

  /** Whether it has nothing to do, or only waits for a time, a person or another system. */
  get idle(): boolean {
    const { overview, steps } = this.#journal;
    const working = this.#commands > 0 || this.#calls.busy || steps.writeFailure !== undefined;
    return this.#isActive && !working && !isUnfinished(overview);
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
    return this.#intake.apply(command);
  }

  /**
   * Resolves once every earlier command has had its effect stored, whether it was given here or left for the owner; or
   * once the status says that the store refuses to.
   */
  caughtUp(): Promise<void> {
    const { steps } = this.#journal;
    if (steps.writeFailure) return Promise.resolve();
    return steps.unlessWriteFails(this.#intake.collect()).catch((error) => {
      if (error !== steps.writeFailure) throw error;
    });
  }

  /** Runs the tool of a polled call again. */
  jobHasNews(callId: ToolCallId): Promise<void> {
    return this.#command(() => recordNews(this.#journal, callId));
  }

  /** Unloads an idle conversation, which its deadline, if it has one, will load again. */
  park(): void {
    const { limits } = this.#env;
    // The model has finished its response, so this counts as the end of its turn.
    if (this.#journal.control.wait && !this.#journal.state.stalled()) this.#journal.record.faultsPassed();
    this.#turns.keepThread(limits.threadMs - unloadAfterMs(this.#journal, limits));
    void this.#unload();
  }

  /** In place of `start`: passes on what its commands have left for other conversations, and closes. */
  async leave(): Promise<void> {
    this.#outbox.wake();
    await within(this.#env.clock, LEAVE_MS, Promise.all([this.#outbox.sent, this.#intake.putOffAnswered]));
    await this.#unload();
  }

  /** Begins to close once the running calls have their results stored, or after `ms`. Resolves at that moment. */
  async drain(ms: number): Promise<void> {
    if (ms > 0 && !this.#closing && this.#isAtWork) {
      this.#drain ??= this.#beginDrain();
      await within(this.#env.clock, ms, this.#drain.over);
    }
    void this.close();
  }

  /** Aborts the running calls, and leaves unfinished work for the next owner. Never rejects. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    this.#drain?.end();
    return this.#closing;
  }

  #beginDrain() {
    void this.#startNoMore();
    let end = () => {};
    const over = new Promise<void>((resolve) => {
      end = resolve;
    });
    return { over, end };
  }

  /** Ends the turn and unloads the scripts, after the commands and results that came earlier. */
  async #startNoMore(): Promise<void> {
    this.#cancelEviction();
    this.#cancelDeadline();
    this.#outbox.close();
    this.#polls.close();
    this.#calls.startNoMore();
    const halt = () => {
      this.#turns.halt(closedError());
      this.#scripts.unload();
      this.#currentAgent.close();
    };
    // If that cannot be stored, `#break` has already said why.
    await this.#journal.step(halt).catch(halt);
  }

  async #untilTools(): Promise<void> {
    this.#cancelEviction();
    this.#commands += 1;
    await this.#currentAgent.beforeCommand();
    this.#commands -= 1;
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
    if (this.#isActive) {
      if (!isHeld(this.#journal.stored)) {
        this.#calls.start(this.#journal.stored.calls);
        this.#cancellations.wake();
      }
      this.#polls.wake();
      this.#turns.wake();
      this.#outbox.wake();
    }
    this.#setTimers();
  }

  #setTimers(): void {
    if (this.#drain && !this.#isAtWork) this.#drain.end();
    if (!this.#isActive || this.#journal.steps.writeFailure) return;
    if (this.#givesWay && !this.#isAtWork) {
      this.#place.givingWay(this.#scripts.memoryBytes);
      return void this.#unload();
    }
    const { clock, limits } = this.#env;
    const journal = this.#journal;
    const dueAt = nextDeadline(journal.stored);
    this.#cancelDeadline();
    this.#cancelEviction();
    // It rejects only if the journal is broken, which `#break` deals with.
    const expire = () => void this.#command(() => recordDeadlines(journal)).catch(() => undefined);
    if (dueAt !== undefined && dueAt <= clock.now()) expire();
    else if (dueAt !== undefined) this.#cancelDeadline = clock.after(delayUntil(clock, dueAt), expire);
    if (this.idle && !isUnfinished(journal.stored) && !expectsResult(journal, this.#turns.inTurn, limits)) {
      this.#cancelEviction = clock.after(unloadAfterMs(journal, limits), () => this.park());
    }
  }

  /** Closes, and has the conversation loaded again when it has something to do and there is room. */
  async #unload(): Promise<void> {
    const dueAt = nextWake(this.#journal.overview);
    await this.close();
    this.#hooks.parked(this.feed.id, dueAt);
  }

  #giveWay(): void {
    this.#givesWay = true;
    this.#setTimers();
  }

  #stay(): void {
    this.#givesWay = false;
    // An empty step lets the scripts go on. It rejects only if the journal is broken, which `#break` deals with.
    if (this.#isActive) this.#command(() => {}).catch(() => undefined);
  }

  #unloadIfIdle(): boolean {
    const unloads = !this.#closing && this.idle && !isUnfinished(this.#journal.stored);
    if (unloads) this.park();
    return unloads;
  }

  async #close(): Promise<void> {
    this.#cancellations.close();
    this.#journal.steps.stopRetrying();
    await this.#startNoMore();
    await within(this.#env.clock, TOOL_EXIT_MS, this.#calls.abandon());
    await this.#journal.close(closedError()).catch(() => undefined);
    // If this cannot be written, the next owner takes it for a crash, which is safe.
    await this.#lease.release().catch(() => undefined);
    this.feed.detachActor(this.#fault);
    this.#place.onClosed();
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
      this.#intake.collect().then(show, show);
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
