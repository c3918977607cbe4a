import { messageOf } from '../../base/errors.js';
import { USER_MESSAGE } from '../../boxes/box.js';
import { MAX_INPUT_CHARS } from '../../codex/adapter/wire.js';
import { CodexError } from '../../codex/errors.js';
import type { Thread } from '../../codex/provider.js';
import { Shim, type ShimEvent, type Wave } from '../../codex/shim/shim.js';
import type { BoxValue, Wait } from '../../state/values.js';
import type { CallControl } from '../../store/control.js';
import { recordProgressOfTurn, recordTurnEnd } from '../actor/takeover.js';
import { outputSchemaFor } from '../api/answer.js';
import type { Feed } from '../events/feed.js';
import { recordStage } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { within } from '../shared/clock.js';
import type { Environment } from '../shared/environment.js';
import type { KeptThread } from '../shared/kept-threads.js';
import { BYTES_PER_TOKEN, ThreadSize, tokensOf, tokensOfText } from './context.js';
import { ResponseDeadline } from './deadline.js';
import { waitForResults } from './pacing.js';
import { RunawayGuard } from './runaway.js';
import { addUsage } from './summarise.js';
import { threadCodec } from './thread-codec.js';

/** A broken stream is silent while a call is held, so the wait for a response's end must be bounded. */
const RESPONSE_END_MS = 3000;

/**
 * Ends a turn that has not failed: its thread is `full`, its wait has passed `waitMs`, or there is `input` that it cannot
 * take. If a turn is still owed, it runs on a new thread.
 */
export class TurnClosed extends Error {
  readonly reason: 'full' | 'waitMs' | 'input';

  constructor(reason: TurnClosed['reason']) {
    super(`The turn was closed: ${reason}.`);
    this.reason = reason;
  }
}

/** A model response, from its request to its end. */
interface Response {
  readonly askedAt: number;
  readonly calls: CallControl[];
  /** Its first Tool Call box, once it has made a call. */
  firstBoxId?: number;
  wait: Wait;
  /** Its latest wave, which knows the response's cost before the response's end is read. */
  wave?: Wave<BoxValue>;
}

/** A turn, from `begin` until `complete` or `fail`. */
interface Round {
  readonly job: number;
  readonly budget: number;
  readonly outputSchema: object | undefined;
  readonly deadline: ResponseDeadline;
  readonly guard: RunawayGuard;
  /** When the model began on the text that is not in history yet. */
  since: number;
  /** The finished text that is not in history yet. While this is unset, the shim has it. */
  unstored: string | undefined;
  /** The response that is being written, if one is. */
  response: Response | undefined;
}

/** One native thread of a conversation, and the turns that run on it. After a turn that fails, it is of no more use. */
export class ModelThread {
  readonly instructions: string;
  readonly size: ThreadSize;
  readonly #env: Environment;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #shim: Shim<BoxValue>;
  #native: Thread | undefined;
  #round: Round | undefined;
  #inferring: Promise<unknown> = Promise.resolve();

  constructor(env: Environment, journal: Journal, feed: Feed, instructions: string, kept?: KeptThread) {
    this.#env = env;
    this.#journal = journal;
    this.#feed = feed;
    this.#native = kept?.native;
    this.instructions = instructions;
    this.size = kept?.size ?? new ThreadSize(instructions);
    this.#shim = new Shim<BoxValue>({
      adapter: { startThread: async (options) => (this.#native ??= await env.provider.startThread(options)) },
      model: env.model,
      effort: env.effort,
      instructions,
      codec: threadCodec(journal),
      launcher: {
        launchStage: (text, values, wave) => this.#launchStage(text, values, wave),
        continueStage: (text, after) => this.#continueStage(text, after),
      },
    });
  }

  get alive(): boolean {
    return this.#native?.alive === true;
  }

  /** What a later owner needs to go on with this thread, if it is between turns and has read all of history. */
  keep(): KeptThread | undefined {
    const { state } = this.#journal;
    if (!this.#native?.alive || this.#round || state.unsubmitted().length > 0) return undefined;
    return { native: this.#native, instructions: this.instructions, size: this.size, boxCount: state.boxes().length };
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
        journal.wakeups.delivered();
        this.#round = {
          job: start.job,
          budget,
          outputSchema: control.calls.length === 0 ? outputSchemaFor(journal.state.boxes()) : undefined,
          deadline,
          guard,
          since: this.#env.clock.now(),
          unstored: '',
          response: undefined,
        };
        return { round: this.#round, boxes: start.boxes };
      }, signal);
      control.requests += 1;
      this.size.submitted(tokensOf(boxes), 'betweenResponses');

      const onEvent = (event: ShimEvent) => this.#observe(round, event);
      const inferring = this.#shim.infer(boxes, { signal: deadline.signal, onEvent, outputSchema: round.outputSchema });
      this.#responseOf(round);
      round.unstored = undefined;
      this.#inferring = inferring.catch(() => undefined);
      const output = await inferring;
      await journal.step(() => {
        journal.change((state) => state.complete(round.job, output), round.since);
        this.#round = undefined;
        control.owed = journal.state.status().kind === 'running';
        recordTurnEnd(control);
      }, signal);
    } finally {
      deadline.clear();
    }
  }

  /** Inside a step: keeps the finished text of a round that will not complete, and fails it. */
  cutShort(reason: unknown): void {
    const round = this.#round;
    if (!round) return;
    const journal = this.#journal;
    this.#round = undefined;
    journal.wakeups.endWait();
    const text = round.unstored ?? this.#shim.unstagedText;
    const reported = round.response?.wave?.usage;
    if (reported) {
      addUsage(journal.control, reported);
    } else if (round.response && this.#native && !(reason instanceof CodexError)) {
      // The provider bills a response that we cut off, but never reports its size.
      const outputTokens = tokensOfText(this.#feed.draft);
      addUsage(journal.control, { inputTokens: this.size.estimate, cachedInputTokens: 0, outputTokens });
    }
    if (!text || this.#feed.draft !== text) this.#feed.live({ type: 'discard' });
    if (text) journal.change((state) => state.prepareStage(round.job, text, []), round.since);
    journal.change((state) => state.fail(round.job, messageOf(reason), true), text ? undefined : round.since);
  }

  /** Frees the native thread, once a turn that is being aborted has let go of it. */
  async close(): Promise<void> {
    await this.#inferring;
    await this.#native?.close();
  }

  #responseOf(round: Round): Response {
    round.response ??= { askedAt: this.#env.clock.now(), calls: [], wait: 'none' };
    return round.response;
  }

  #openRound(): Round {
    if (!this.#round) throw new Error('A stage came outside a round.');
    return this.#round;
  }

  #observe(round: Round, event: ShimEvent): void {
    if (event.type === 'compacted') {
      this.size.lost();
    } else if (event.type === 'responseEnd') {
      round.response = undefined;
      round.guard.sawResponseEnd();
      round.deadline.restart();
      this.size.reported(event.usage);
      addUsage(this.#journal.control, event.usage);
      recordProgressOfTurn(this.#journal.control);
    } else {
      this.#responseOf(round);
      this.#feed.live(event);
    }
  }

  /** Stores text and the calls that follow it, and returns the calls that are to run. */
  async #store(round: Round, text: string, values: readonly BoxValue[] = []): Promise<CallControl[]> {
    round.unstored = text;
    return this.#journal.step(() => {
      const calls = recordStage(this.#journal, this.#env, { job: round.job, since: round.since, text, values });
      round.unstored = undefined;
      round.since = this.#env.clock.now();
      return calls;
    }, round.deadline.signal);
  }

  async #continueStage(text: string, after: 'commentary' | 'response'): Promise<void> {
    const round = this.#openRound();
    this.#responseOf(round);
    if (text) await this.#store(round, text);
    if (after === 'commentary') return;
    round.guard.sawUnaskedRequest();
    // With no call held, a steer could be lost at the turn's end. A new turn is the only sure way to let input in.
    if (this.#journal.wakeups.hasNews) throw new TurnClosed('input');
  }

  async #launchStage(text: string, values: BoxValue[], wave: Wave<BoxValue>): Promise<void> {
    const round = this.#openRound();
    const response = this.#responseOf(round);
    const { clock } = this.#env;
    response.wave = wave;
    response.wait = values.reduce(lastWait, response.wait);
    if (values.some(makesCalls)) response.firstBoxId ??= this.#journal.state.boxes().length + 1;
    round.guard.sawWave(values);
    response.calls.push(...(await this.#store(round, text, values)));

    const later = (await within(clock, RESPONSE_END_MS, wave.next)) === 'laterCall';
    const flushes = !later && (await within(clock, RESPONSE_END_MS, wave.held));
    round.guard.check();
    if (!flushes) return;

    const rest = await wave.readRest();
    if (rest.text) await this.#store(round, rest.text);
    const { calls, firstBoxId = 0 } = response;
    // Until its response has ended, the model may have more to say or its stream may be broken, so it cannot be left waiting.
    const wait = rest.ended ? response.wait : 'none';
    const launch = { calls, wait, firstBoxId, responseMs: clock.now() - response.askedAt };
    round.deadline.pause();
    if (!(await waitForResults(this.#env, this.#journal, launch, round.deadline.signal)))
      throw new TurnClosed('waitMs');
    round.deadline.restart();

    await this.#flush(round, wave, rest.ended);
    round.since = clock.now();
    this.#responseOf(round);
  }

  async #flush(round: Round, wave: Wave<BoxValue>, responseEnded: boolean): Promise<void> {
    const journal = this.#journal;
    const { signal } = round.deadline;
    const flush = await journal.step(() => {
      // Otherwise the next request may not hold this steer, and the model must not start to wait with it unread.
      if (responseEnded) journal.wakeups.delivered();
      return journal.change((state) => state.prepareMailboxFlush(round.job));
    }, signal);
    const values = flush?.values ?? [];
    const tokens = tokensOf(values);
    // Codex decides whether to compact by this very response's size, as soon as the wave is answered.
    if (!responseEnded && wave.usage) this.size.reported(wave.usage);
    this.size.submitted(tokens, responseEnded ? 'betweenResponses' : 'duringResponse');
    if (this.size.tokens > round.budget || tokens * BYTES_PER_TOKEN > MAX_INPUT_CHARS * 0.9)
      throw new TurnClosed('full');
    // The schema holds for every message of its turn, so the model could not answer a user in plain words.
    if (round.outputSchema && values.some((value) => value.kind === 'box' && value.box.type === USER_MESSAGE)) {
      throw new TurnClosed('input');
    }
    if (!flush) return;
    signal.throwIfAborted();
    await wave.steer(values);
    await journal.step(() => journal.change((state) => state.commitMailboxFlush(flush)), signal);
  }
}

function makesCalls(value: BoxValue): boolean {
  return value.kind === 'calls' ? value.calls.length > 0 : value.kind !== 'message';
}

function lastWait(wait: Wait, value: BoxValue): Wait {
  if (value.kind === 'message') return wait;
  return value.kind === 'calls' ? value.wait : 'none';
}
