import { hasCode, MeanwhileError, messageOf } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import { isUnfinished, type Stall } from '../../store/control.js';
import type { Lease, TimedBox } from '../../store/store.js';
import { type CallReport, latestMessages } from '../calls/call-reports.js';
import { TOOL_EXIT_MS } from '../calls/run-call.js';
import { RunningCalls } from '../calls/running-calls.js';
import { collectMail } from '../cluster/mail.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { Journal } from '../journal/journal.js';
import { within } from '../shared/clock.js';
import type { Environment } from '../shared/environment.js';
import { readBoxes } from '../shared/pages.js';
import { Driver } from '../turns/turn-loop.js';
import { type Command, obey } from './commands.js';
import { takeOver } from './takeover.js';

/**
 * The owner of one conversation, from claim to release. Commands change the journal; after each commit the tools, the
 * model and the viewers are brought in line with what is now stored.
 */
export class Actor {
  readonly feed: Feed;
  readonly #env: Environment;
  readonly #lease: Lease;
  readonly #journal: Journal;
  readonly #calls: RunningCalls;
  readonly #driver: Driver;
  readonly #onClosed: () => void;
  #closing: Promise<void> | undefined;
  #collecting: Promise<void> | undefined;
  #fault: Stall | undefined;
  #cancelEviction = () => {};
  /** Commands that are not stored yet. Any of them may bring work, so they put off eviction. */
  #commands = 0;

  private constructor(env: Environment, lease: Lease, history: TimedBox[], feed: Feed, onClosed: () => void) {
    this.feed = feed;
    this.#env = env;
    this.#lease = lease;
    this.#onClosed = onClosed;
    this.#journal = new Journal(lease, history, env.clock, {
      committed: (stored, boxes) => {
        feed.publish(stored, boxes);
        this.#act();
      },
      broken: (error) => this.#break(error),
    });
    this.#calls = new RunningCalls(env, this.#journal, feed);
    this.#driver = new Driver(env, this.#journal, feed);
    feed.host(lease.description, history);
    lease.lost?.addEventListener('abort', () => this.#break(lease.lost?.reason));
  }

  /** Claims a conversation, settles what its last owner left open, and resumes its work. */
  static async load(env: Environment, feeds: Feeds, id: string, onClosed: () => void): Promise<Actor> {
    const lease = await env.store.claim(id);
    let actor: Actor | undefined;
    try {
      const history = await readBoxes(env.store, id, 0, lease.description.boxCount);
      actor = new Actor(env, lease, history, feeds.of(lease.description), onClosed);
      const journal = actor.#journal;
      lease.lost?.throwIfAborted();
      // In one commit, so that nothing is resumed which a waiting command would stop.
      await Promise.all([journal.step(() => takeOver(journal, env.toolbox, lease.crashed)), actor.caughtUp()]);
      actor.#act();
      return actor;
    } catch (error) {
      await (actor ? actor.close() : lease.release().catch(() => undefined));
      throw error;
    }
  }

  /** Set once the actor takes no more commands, and resolved once the conversation is free. */
  get closing(): Promise<void> | undefined {
    return this.#closing;
  }

  history(): readonly ChatBox[] {
    return this.#journal.state.boxes().slice(0, this.#journal.stored.boxCount);
  }

  openCalls(): CallReport[] {
    const { control, inbox, boxCount } = this.#journal.stored;
    const since = this.#journal.state.boxes().slice(control.calls[0]?.boxId, boxCount);
    const messages = latestMessages([...since, ...inbox.map(({ box }) => box)]);
    const outputs = new Map(this.feed.outputs.map(({ callId, text }) => [callId, text]));
    return control.calls.map(({ callId, name, calledAt, gate, remote }) => {
      const started = remote ? 'handed to a worker' : this.#calls.isQueued(callId) ? 'queued' : 'running';
      const state = gate ? (gate.kind === 'asked' ? 'awaiting approval' : 'being checked') : started;
      const ageMs = this.#env.clock.now() - calledAt;
      return { callId, name, state, ageMs, message: messages.get(callId), output: outputs.get(callId) };
    });
  }

  /** Resolves once its effect is stored; with false if it had none. */
  obey(command: Command): Promise<boolean> {
    return this.#command(() => obey(this.#journal, this.#driver, command));
  }

  /** Resolves once every earlier command has had its effect stored, whether it was given here or posted. */
  caughtUp(): Promise<void> {
    this.#collecting ??= this.#command(() => {
      this.#collecting = undefined;
      return this.#closing ? false : collectMail(this.#lease, this.#journal, this.#driver);
    }).then((more) => (more ? this.caughtUp() : undefined));
    return this.#collecting;
  }

  get idle(): boolean {
    return this.#commands === 0 && !isUnfinished(this.#journal.control);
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
    const { control } = this.#journal.stored;
    // Also while closing, or a call that has just been denied or cancelled could still start.
    this.#calls.abortAllBut(control.calls);
    if (this.#closing) return;
    this.#calls.start(control.calls);
    this.#driver.wake();
    this.#cancelEviction();
    if (isUnfinished(control) || this.#commands > 0) return;
    this.#cancelEviction = this.#env.clock.after(this.#env.limits.idleMs, () => {
      this.#driver.keepThread();
      void this.close();
    });
  }

  async #close(): Promise<void> {
    this.#cancelEviction();
    const reason = new MeanwhileError('closed', 'The conversation was closed.');
    // Commands and results that came earlier are stored first. If that fails, `#break` has already said why.
    await this.#journal.step(() => this.#driver.halt(reason)).catch(() => this.#driver.halt(reason));
    await within(this.#env.clock, TOOL_EXIT_MS, this.#calls.abandon());
    await this.#journal.close(reason).catch(() => undefined);
    // If this cannot be written, the next owner takes it for a crash, which is safe.
    await this.#lease.release().catch(() => undefined);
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
