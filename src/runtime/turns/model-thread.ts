import { hasCode, messageOf } from '../../base/errors.js';
import { USER_MESSAGE, WEB_SEARCH } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { MAX_INPUT_CHARS } from '../../codex/adapter/wire.js';
import { CodexError } from '../../codex/errors.js';
import type { Thread } from '../../codex/provider.js';
import { Shim, type ShimEvent, type Wave } from '../../codex/shim/shim.js';
import type { CallControl } from '../../domain/control.js';
import type { BoxValue, InputValue, ShimOutput, Wait } from '../../state/values.js';
import type { Usage } from '../../view/usage.js';
import type { Agent } from '../agents/agent.js';
import { within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import { recordStage } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { outputSchemaFor } from './answer-format.js';
import { checkBudget } from './budget.js';
import { ResponseDeadline } from './deadline.js';
import { TurnClosed } from './failures.js';
import { BYTES_PER_TOKEN, ThreadSize, tokensOf, tokensOfText } from './input/context.js';
import { choosePictures } from './input/pictures.js';
import type { ThreadCodec } from './input/thread-codec.js';
import { threadCodec } from './input/thread-codec.js';
import type { KeptThread, ThreadSetup } from './kept-threads.js';
import { waitForResults } from './pacing.js';
import { RunawayGuard } from './runaway.js';

/** A broken stream is silent while a call is held, so the wait for a response's end must be bounded. */
const RESPONSE_END_MS = 3000;

/** A model response, from its request to its end. */
interface ModelResponse {
  readonly askedAt: number;
  readonly calls: CallControl[];
  /** Its first Tool Call box, once it has made a call. */
  firstBoxId?: number;
  wait: Wait;
  /** Its latest wave, whose `usage` is available before the event that ends the response. */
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
  response: ModelResponse | undefined;
}

/** One native thread of a conversation, and the turns that run on it. After a turn that fails, it is of no more use. */
export class ModelThread {
  readonly setup: ThreadSetup;
  readonly size: ThreadSize;
  readonly #env: Environment;
  readonly #agent: Agent;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #announced: Set<ToolCallId>;
  readonly #codec: ThreadCodec;
  readonly #shim: Shim<BoxValue>;
  #native: Thread | undefined;
  #round: Round | undefined;
  #inferring: Promise<unknown> = Promise.resolve();

  constructor(env: Environment, agent: Agent, journal: Journal, feed: Feed, setup: ThreadSetup, kept?: KeptThread) {
    this.#env = env;
    this.#agent = agent;
    this.#journal = journal;
    this.#feed = feed;
    this.#native = kept?.native;
    this.setup = setup;
    this.size = new ThreadSize(kept?.tokens ?? tokensOfText(setup.instructions), kept?.pictureBytes);
    this.#announced = new Set(kept?.announced);
    this.#codec = threadCodec(journal, env.store, feed.id, this.#announced);
    this.#shim = new Shim<BoxValue>({
      adapter: { startThread: async (options) => (this.#native ??= await env.provider.startThread(options)) },
      ...setup,
      codec: this.#codec,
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
    return {
      native: this.#native,
      setup: this.setup,
      tokens: this.size.tokens,
      pictureBytes: this.size.pictureBytes,
      announced: this.#announced,
      boxCount: state.boxes().length,
    };
  }

  /** Runs the scheduled inference to its end. If this rejects, the round is still open: call `cutShort`. */
  async runTurn(budget: number, signal: AbortSignal): Promise<void> {
    const journal = this.#journal;
    const { record } = journal;
    const guard = new RunawayGuard(record, this.#env.limits.unattendedRequests);
    const deadline = new ResponseDeadline(this.#env, journal, signal);
    try {
      const { round, boxes } = await journal.step(() => {
        guard.check();
        const start = journal.change((state) => state.begin());
        if (!start) throw new Error('A turn is owed, but none is scheduled.');
        journal.record.inputDelivered();
        this.#round = {
          job: start.job,
          budget,
          outputSchema: journal.control.calls.length === 0 ? outputSchemaFor(journal.state.boxes()) : undefined,
          deadline,
          guard,
          since: this.#env.clock.now(),
          unstored: '',
          response: undefined,
        };
        return { round: this.#round, boxes: start.boxes };
      }, signal);
      const output = await this.#withPictures(boxes, (sent) => this.#infer(round, boxes, sent));
      await journal.step(() => {
        journal.change((state) => state.complete(round.job, output), round.since);
        this.#round = undefined;
        record.turnEnded(journal.state.status().kind === 'running');
      }, signal);
    } finally {
      deadline.clear();
    }
  }

  /** Inside a step: fails a round that will not complete. It keeps the finished text, and at a stop the rest too. */
  cutShort(reason: unknown): void {
    const round = this.#round;
    if (!round) return;
    const journal = this.#journal;
    this.#round = undefined;
    journal.record.waitEnded();
    const cutOff = hasCode(reason, 'stopped') && round.unstored === undefined ? this.#shim.unfinishedText : '';
    const text = (round.unstored ?? this.#shim.unstagedText) + cutOff;
    const reported = round.response?.wave?.usage;
    if (reported) {
      this.#spend(reported);
    } else if (round.response && this.#native && !(reason instanceof CodexError)) {
      // The provider bills a response that we cut off, but never reports its size.
      const outputTokens = tokensOfText(this.#feed.draft);
      this.#spend({ inputTokens: this.size.estimate, cachedInputTokens: 0, outputTokens });
    }
    if (!text || this.#feed.draft !== text) this.#feed.live({ type: 'discard' });
    if (cutOff) journal.change((state) => state.recordStoppedText(round.job, text), round.since);
    else if (text) journal.change((state) => state.prepareStage(round.job, text, []), round.since);
    journal.change((state) => state.fail(round.job, messageOf(reason), true), text ? undefined : round.since);
  }

  /** Frees the native thread, once a turn that is being aborted has let go of it. */
  async close(): Promise<void> {
    await this.#inferring;
    await this.#native?.close();
  }

  #withPictures<T>(values: readonly InputValue[], submit: (sent: () => void) => Promise<T>): Promise<T> {
    const choice = choosePictures(values);
    this.size.picturesSubmitted(choice.bytes);
    return this.#codec.withPictures(choice, submit);
  }

  #infer(round: Round, boxes: readonly InputValue[], onStart: () => void): Promise<ShimOutput<BoxValue>> {
    const { signal } = round.deadline;
    signal.throwIfAborted();
    this.#journal.record.requestMade();
    this.size.submitted(tokensOf(boxes), 'betweenResponses');
    const onEvent = (event: ShimEvent) => this.#observe(round, event);
    const inferring = this.#shim.infer(boxes, { signal, onStart, onEvent, outputSchema: round.outputSchema });
    this.#responseOf(round);
    round.unstored = undefined;
    this.#inferring = inferring.catch(() => undefined);
    return inferring;
  }

  #spend(usage: Usage): void {
    this.#journal.record.contextMeasured(usage);
    this.#journal.record.tokensSpent(usage, this.#native?.model ?? this.setup.model);
  }

  #responseOf(round: Round): ModelResponse {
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
      this.#spend(event.usage);
    } else if (event.type === 'search') {
      this.size.submitted(tokensOfText(event.text), 'betweenResponses');
      // It rejects only if the journal is broken, which the actor deals with.
      this.#journal
        .step(() => this.#journal.change((state) => state.recordAction(WEB_SEARCH, event.text)))
        .catch(() => undefined);
    } else {
      this.#responseOf(round);
      this.#feed.live(event);
    }
  }

  /** Stores text and the calls that follow it, and returns the calls that are to run. */
  async #store(round: Round, text: string, values: readonly BoxValue[] = []): Promise<CallControl[]> {
    round.unstored = text;
    return this.#journal.step(() => {
      const calls = recordStage(this.#journal, { job: round.job, since: round.since, text, values });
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
    await checkBudget(this.#env, this.#journal, this.#feed);
    // With no call held, a steer could be lost at the turn's end. A new turn is the only sure way to let input in.
    if (this.#journal.record.unread.any) throw new TurnClosed('input');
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

    const ended = await wave.readRest();
    const rest = ended ? wave.takeText() : '';
    if (rest) await this.#store(round, rest);
    const { calls, firstBoxId = 0 } = response;
    // Until its response has ended, the model may have more to say or its stream may be broken, so it cannot be left waiting.
    const wait = ended ? response.wait : 'none';
    const launch = { calls, wait, firstBoxId, responseMs: clock.now() - response.askedAt };
    round.deadline.pause();
    if (!(await waitForResults(this.#env, this.#agent, this.#journal, launch, round.deadline.signal)))
      throw new TurnClosed('waitMs');
    round.deadline.restart();

    await checkBudget(this.#env, this.#journal, this.#feed);
    await this.#flush(round, wave, ended);
    round.since = clock.now();
    // The next call may come from a new response, which must not take the results that it has missed for its own list's.
    if (!ended) round.response = { ...response, calls: [], firstBoxId: undefined };
    this.#responseOf(round);
  }

  async #flush(round: Round, wave: Wave<BoxValue>, responseEnded: boolean): Promise<void> {
    const journal = this.#journal;
    const { signal } = round.deadline;
    const flush = await journal.step(() => {
      // Input sent during a response may miss the next request, so it stays marked as unread and ends the next wait.
      if (responseEnded) journal.record.inputDelivered();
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
    if (!this.size.hasRoomForPictures(values)) throw new TurnClosed('input');
    signal.throwIfAborted();
    if (!flush) {
      // A request for approval adds no box, so send an empty header, to which the codec adds the note about it.
      if (this.#codec.hasNewApprovals()) await wave.steer([{ kind: 'header', id: journal.state.boxes().length + 1 }]);
      return;
    }
    await this.#withPictures(values, () => {
      signal.throwIfAborted();
      return wave.steer(values);
    });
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
