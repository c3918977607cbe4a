import { messageOf } from '../boxes/errors.js';
import { Shim, type ShimEvent, type Wave } from '../codex/shim.js';
import { MAX_INPUT_CHARS } from '../codex/wire.js';
import { codec } from '../state/codec.js';
import type { BoxValue } from '../state/values.js';
import type { CallControl } from '../store/control.js';
import { recordStage } from './call-records.js';
import { BYTES_PER_TOKEN, ThreadSize, tokensOf } from './context.js';
import { ResponseDeadline } from './deadline.js';
import type { Environment } from './environment.js';
import type { Feed } from './feed.js';
import type { Journal } from './journal.js';
import { holdWave } from './pacing.js';
import { RunawayGuard } from './runaway.js';
import { addUsage } from './summarise.js';

/** Ends a turn whose thread has no room for its next input. It is no failure: the turn goes on after a checkpoint. */
export class ThreadFull extends Error {}

/** A turn, from `begin` until `complete` or `fail`. */
interface Round {
  readonly job: number;
  readonly budget: number;
  readonly deadline: ResponseDeadline;
  readonly guard: RunawayGuard;
  /** When the model began on the text that is not in history yet. */
  since: number;
  /** When the model was asked for the response that it is writing. */
  askedAt: number;
  /** The finished text that is not in history yet. While this is unset, the shim has it. */
  unstored: string | undefined;
  /** The calls of the response that is being written. */
  calls: CallControl[];
  /** Its latest wave, which knows the response's cost before the response's end is read. */
  wave?: Wave<BoxValue>;
}

/** One native thread of a conversation, and the turns that run on it. After a turn that fails, it is of no more use. */
export class ModelThread {
  readonly instructions: string;
  readonly size: ThreadSize;
  readonly #env: Environment;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #shim: Shim<BoxValue>;
  #round: Round | undefined;
  #inferring: Promise<unknown> = Promise.resolve();

  constructor(env: Environment, journal: Journal, feed: Feed, instructions: string) {
    this.#env = env;
    this.#journal = journal;
    this.#feed = feed;
    this.instructions = instructions;
    this.size = new ThreadSize(instructions);
    this.#shim = new Shim<BoxValue>({
      adapter: env.provider,
      model: env.model,
      effort: env.effort,
      instructions,
      codec,
      launcher: { launchStage: (text, values, wave) => this.#launchStage(text, values, wave) },
    });
  }

  get alive(): boolean {
    return this.#shim.hasThread;
  }

  /** Runs the scheduled inference to its end. If this rejects, the round is still open: call `cutShort`. */
  async runTurn(budget: number, signal: AbortSignal): Promise<void> {
    const journal = this.#journal;
    const { control } = journal;
    const guard = new RunawayGuard(control, this.#env.limits.unattendedRequests);
    const deadline = new ResponseDeadline(this.#env, signal);
    try {
      const { round, boxes } = await journal.step(() => {
        guard.check();
        const start = journal.change((state) => state.begin());
        if (!start) throw new Error('A turn is owed, but none is scheduled.');
        this.#round = {
          job: start.job,
          budget,
          deadline,
          guard,
          since: this.#env.clock.now(),
          askedAt: this.#env.clock.now(),
          unstored: '',
          calls: [],
        };
        return { round: this.#round, boxes: start.boxes };
      }, signal);
      control.requests += 1;
      this.size.submitted(tokensOf(boxes), 'start');

      const onEvent = (event: ShimEvent) => this.#observe(round, event);
      const inferring = this.#shim.infer(boxes, { signal: deadline.signal, onEvent });
      round.unstored = undefined;
      this.#inferring = inferring.catch(() => undefined);
      const output = await inferring;
      await journal.step(() => {
        journal.change((state) => state.complete(round.job, output), round.since);
        this.#round = undefined;
        control.owed = journal.state.status().kind === 'running';
        control.failures = 0;
      }, signal);
    } finally {
      deadline.clear();
    }
  }

  /** Inside a step: keeps the finished text of a round that will not complete, and fails it. */
  cutShort(reason: unknown): void {
    const round = this.#round;
    if (!round) return;
    this.#round = undefined;
    if (round.wave?.usage) addUsage(this.#journal.control, round.wave.usage);
    const text = round.unstored ?? this.#shim.unstagedText;
    if (this.#feed.draft !== text) this.#feed.live({ type: 'discard' });
    if (text) this.#journal.change((state) => state.prepareStage(round.job, text, []), round.since);
    this.#journal.change((state) => state.fail(round.job, messageOf(reason), true), text ? undefined : round.since);
  }

  /** Frees the native thread, once a turn that is being aborted has let go of it. */
  async close(): Promise<void> {
    await this.#inferring;
    if (this.#shim.hasThread) await this.#shim.closeConversation();
  }

  #observe(round: Round, event: ShimEvent): void {
    if (event.type === 'compacted') {
      this.size.lost();
    } else if (event.type === 'responseEnd') {
      round.calls = [];
      round.wave = undefined;
      round.guard.sawResponseEnd();
      round.deadline.restart();
      this.size.reported(event.usage);
      addUsage(this.#journal.control, event.usage);
    } else {
      this.#feed.live(event);
    }
  }

  async #launchStage(text: string, values: BoxValue[], wave: Wave<BoxValue>): Promise<void> {
    const round = this.#round;
    if (!round) throw new Error('A wave came outside a round.');
    const journal = this.#journal;
    const { signal } = round.deadline;
    round.wave = wave;
    round.unstored = text;
    round.guard.sawWave(values);
    await journal.step(() => {
      round.calls.push(...recordStage(journal, this.#env, { job: round.job, since: round.since, text, values }));
      round.unstored = undefined;
      round.since = this.#env.clock.now();
    }, signal);

    const flushes = await holdWave(this.#env, journal, wave, round, signal);
    round.guard.check();
    if (!flushes) return;
    await this.#flush(round, wave);
    round.since = this.#env.clock.now();
    round.askedAt = round.since;
  }

  async #flush(round: Round, wave: Wave<BoxValue>): Promise<void> {
    const journal = this.#journal;
    const { signal } = round.deadline;
    const flush = await journal.step(() => journal.change((state) => state.prepareMailboxFlush(round.job)), signal);
    const tokens = tokensOf(flush?.values ?? []);
    // Codex decides whether to compact by this very response's size, as soon as the wave is answered.
    if (wave.usage) this.size.reported(wave.usage);
    this.size.submitted(tokens, 'steer');
    if (this.size.tokens > round.budget || tokens * BYTES_PER_TOKEN > MAX_INPUT_CHARS * 0.9) {
      throw new ThreadFull('The thread is full.');
    }
    if (!flush) return;
    signal.throwIfAborted();
    await wave.steer(flush.values);
    await journal.step(() => journal.change((state) => state.commitMailboxFlush(flush)), signal);
  }
}
