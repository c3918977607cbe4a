import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { isUnfinished } from '../../store/control.js';
import type { TimedBox } from '../../store/store.js';
import type { Stall } from '../../view/events.js';
import { reportOpenCalls } from '../calls/call-reports.js';
import { TOOL_EXIT_MS } from '../calls/run-call.js';
import { RunningCalls } from '../calls/running-calls.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { Journal } from '../journal/journal.js';
import type { Agent } from '../shared/agent.js';
import { within } from '../shared/clock.js';
import type { Environment } from '../shared/environment.js';
import { readBoxes } from '../shared/pages.js';
import { TurnLoop } from '../turns/turn-loop.js';
import type { Command, CommandTarget } from './commands.js';
import { applyCommand } from './commands.js';
import type { Claim, Ownership } from './ownership.js';
import { takeOver } from './takeover.js';

/** What an actor is given, besides the conversation that it owns. */
export interface ActorParts {
  readonly env: Environment;
  readonly agent: Agent;
  readonly feeds: Feeds;
  readonly claim: Claim;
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
  readonly #target: CommandTarget;
  readonly #onClosed: () => void;
  /** Until it is `started`, it stores commands but runs no tool and no turn. */
  #phase: 'loaded' | 'starting' | 'started' = 'loaded';
  #closing: Promise<void> | undefined;
  #collecting: Promise<void> | undefined;
  #fault: Stall | undefined;
  #cancelEviction = () => {};
  /** Commands that are not stored yet. Any of them may bring work, so they put off eviction. */
  #commands = 0;

  private constructor(
    { env, agent, feeds }: ActorParts,
    ownership: Ownership,
    history: TimedBox[],
    onClosed: () => void,
  ) {
    const feed = feeds.of(ownership.description);
    this.feed = feed;
    this.#env = env;
    this.#ownership = ownership;
    this.#onClosed = onClosed;
    const journal = new Journal(ownership, history, env.clock, {
      committed: (stored, boxes, endings) => {
        feed.publish(stored, boxes);
        for (const [callId, ending] of endings) this.#calls.end(callId, ending);
        this.#act();
      },
      broken: (error) => this.#break(error),
    });
    this.#journal = journal;
    this.#calls = new RunningCalls(env, agent, journal, feed);
    this.#turns = new TurnLoop(env, agent, journal, feed);
    this.#target = { agent, journal, turns: this.#turns, readKey: (key) => env.store.readKey(feed.id, key) };
    feed.host(ownership.description, history);
    ownership.lost?.addEventListener('abort', () => this.#break(ownership.lost?.reason));
  }

  /** Claims a conversation and settles what its last owner left open. Call `start` to resume its work. */
  static async load(parts: ActorParts, id: string, onClosed: () => void): Promise<Actor> {
    const ownership = await parts.claim(id);
    let actor: Actor | undefined;
    try {
      const history = await readBoxes(parts.env.store, id, 0, ownership.description.boxCount);
      actor = new Actor(parts, ownership, history, onClosed);
      const journal = actor.#journal;
      ownership.lost?.throwIfAborted();
      await Promise.all([
        journal.step(() => takeOver(journal, parts.agent.tools, ownership.crashed)),
        actor.caughtUp(),
      ]);
      return actor;
    } catch (error) {
      await (actor ? actor.close() : ownership.release().catch(() => undefined));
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

  get idle(): boolean {
    return this.#commands === 0 && !isUnfinished(this.#journal.control);
  }

  history(): readonly ChatBox[] {
    return this.#journal.state.boxes().slice(0, this.#journal.stored.boxCount);
  }

  reportOpenCalls(ownCallId: ToolCallId): string {
    return reportOpenCalls(this.#journal, this.feed, ownCallId);
  }

  /** Resolves once the command's effect is stored; with false if it had none. */
  apply(command: Command): Promise<boolean> {
    return this.#command(() => applyCommand(this.#target, command));
  }

  /** Resolves once every earlier command has had its effect stored, whether it was given here or left for the owner. */
  caughtUp(): Promise<void> {
    this.#collecting ??= this.#command(async () => {
      this.#collecting = undefined;
      if (this.#closing) return false;
      const collected = await this.#ownership.collect?.((command) => applyCommand(this.#target, command));
      if (collected?.count) this.#journal.forceWrite();
      return collected?.more;
    }).then((more) => (more ? this.caughtUp() : undefined));
    return this.#collecting;
  }

  /** Leaves unfinished work for the next owner. Never rejects. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  #command<T>(work: () => T | Promise<T>): Promise<T> {
    this.#cancelEviction();
    this.#commands += 1;
    return this.#journal.step(work).finally(() => {
      this.#commands -= 1;
      this.#act();
    });
  }

  #act(): void {
    if (this.#closing || this.#phase !== 'started') return;
    const { control } = this.#journal.stored;
    this.#calls.start(control.calls);
    this.#turns.wake();
    this.#cancelEviction();
    if (isUnfinished(control) || this.#commands > 0) return;
    this.#cancelEviction = this.#env.clock.after(this.#env.limits.idleMs, () => {
      this.#turns.keepThread();
      void this.close();
    });
  }

  async #close(): Promise<void> {
    this.#cancelEviction();
    this.#calls.startNoMore();
    const reason = new MeanwhileError('closed', 'The conversation was closed.');
    // Commands and results that came earlier are stored first. If that fails, `#break` has already said why.
    await this.#journal.step(() => this.#turns.halt(reason)).catch(() => this.#turns.halt(reason));
    await within(this.#env.clock, TOOL_EXIT_MS, this.#calls.abandon());
    await this.#journal.close(reason).catch(() => undefined);
    // If this cannot be written, the next owner takes it for a crash, which is safe.
    await this.#ownership.release().catch(() => undefined);
    this.feed.unhost(this.#fault);
    this.#onClosed();
  }

  #break(error: unknown): void {
    const fenced = hasCode(error, 'busy');
    if (!fenced) this.#fault = { code: 'store_failed', message: messageOf(error) };
    this.#env.logger?.warn({ conversation: this.feed.id, code: fenced ? 'busy' : 'store_failed' }, 'write refused');
    void this.#calls.abandon();
    void this.close();
  }
}
