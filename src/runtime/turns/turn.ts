// One turn of the model, from top to bottom: `run` submits the input, `#onWave` stores each wave of calls and holds it
// until the model is to be asked again, and `run` stores the last words.

import { hasCode, messageOf } from '../../base/errors.js';
import { USER_MESSAGE, WEB_SEARCH } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { MAX_INPUT_CHARS } from '../../codex/adapter/wire.js';
import { CodexError } from '../../codex/errors.js';
import type { Shim, ShimEvent, Wave } from '../../codex/shim/shim.js';
import { lacksInput, waitOf } from '../../domain/when-to-ask.js';
import type { BoxValue, ProviderValue, Trigger, Wait } from '../../state/values.js';
import type { Usage } from '../../view/usage.js';
import type { ConversationContext } from '../calls/context.js';
import { within } from '../clock.js';
import { recordWave } from '../journal/call-records.js';
import { recordCompletion, recordInstructions } from '../journal/turn-records.js';
import { outputSchemaFor } from './answer-format.js';
import { admitRequest } from './budget.js';
import { ResponseDeadline } from './deadline.js';
import { TurnClosed } from './failures.js';
import { RunawayGuard } from './runaway.js';
import { BYTES_PER_TOKEN, type ModelThread, type ThreadValue, tokensOf, tokensOfText } from './thread.js';
import { untilAsked } from './until-asked.js';

/** A broken stream is silent while a call is held, so the wait for a response's end must be bounded. */
const RESPONSE_END_MS = 3000;

/** A model response, from its request to its end. */
interface ModelResponse {
  readonly askedAt: number;
  wait: Wait;
  /** Set once it has made a call. */
  list?: ToolCallId;
  /** Its latest wave, whose `usage` is available before the event that ends the response. */
  wave?: Wave<ThreadValue>;
}

export class Turn {
  readonly #context: ConversationContext;
  readonly #thread: ModelThread;
  /** The most tokens that the thread may hold. */
  readonly #room: number;
  readonly #deadline: ResponseDeadline;
  readonly #guard: RunawayGuard;
  readonly #shim: Shim<ThreadValue>;
  /** The state's number for this turn, from `begin` until `complete` or `fail`. */
  #job = 0;
  #outputSchema: object | undefined;
  /** When the model began on the text that is not in history yet. */
  #since = 0;
  /** The finished text that is not in history yet. While this is unset, the shim has it. */
  #unstored: string | undefined = '';
  /** The response that is being written, if one is. */
  #response: ModelResponse | undefined;
  /** Of the input that was steered in during a response. The next request may lack it, so it ends the next wait. */
  #maybeMissed: readonly Trigger[] = [];

  constructor(context: ConversationContext, thread: ModelThread, room: number, signal: AbortSignal) {
    const { env, journal } = context;
    this.#context = context;
    this.#thread = thread;
    this.#room = room;
    this.#deadline = new ResponseDeadline(env, journal, signal);
    this.#guard = new RunawayGuard(journal, env.limits.unattendedRequests);
    this.#shim = thread.shim(env.provider, {
      launchStage: (text, values, wave) => this.#onWave(text, values as ProviderValue[], wave),
      continueStage: (text, after) => this.#onContinuation(text, after),
    });
  }

  /** If this rejects, the turn is still open: call `cutShort`. `halted` aborts only when the turn is called off. */
  async run(halted: AbortSignal): Promise<void> {
    const { journal } = this.#context;
    const { signal } = this.#deadline;
    try {
      const { input, afterBoxId } = await journal.step(() => {
        this.#guard.check();
        const start = journal.change((state) => state.begin()).value;
        if (!start) throw new Error('A turn is owed, but none is scheduled.');
        journal.record.waitChanged(undefined);
        this.#job = start.job;
        this.#since = journal.now();
        if (journal.calls.length === 0) this.#outputSchema = outputSchemaFor(journal.state.boxes());
        return { input: this.#thread.read(journal, start.boxes), afterBoxId: journal.state.boxes().length };
      }, halted);

      this.#thread.added(input, 'betweenResponses');
      const { items } = await this.#thread.withPictures(this.#context, input, (onStart) => {
        signal.throwIfAborted();
        journal.record.requestMade();
        const onEvent = (event: ShimEvent) => this.#onEvent(event);
        const inferring = this.#shim.infer(input, { signal, onStart, onEvent, outputSchema: this.#outputSchema });
        this.#currentResponse();
        this.#unstored = undefined;
        return this.#thread.usedBy(inferring);
      });

      const output = { items: items.filter((item) => item.kind === 'text') };
      await journal.step(() => {
        this.#recordInstructions();
        recordCompletion(journal, { job: this.#job, output, since: this.#since, afterBoxId });
        this.#job = 0;
      }, halted);
    } finally {
      this.#deadline.clear();
    }
  }

  /** The model has made calls. They are stored, which starts them, and are acknowledged once this resolves. */
  async #onWave(text: string, values: readonly ProviderValue[], wave: Wave<ThreadValue>): Promise<void> {
    const { env } = this.#context;
    const response = this.#currentResponse();
    response.wave = wave;
    for (const value of values)
      if (value.kind !== 'message') response.wait = value.kind === 'calls' ? value.wait : 'none';
    this.#guard.sawWave(values);
    response.list = await this.#store(text, values);

    // Only the last wave of a response waits, and only while Codex holds one of its calls.
    const later = (await within(env.clock, RESPONSE_END_MS, wave.next)) === 'laterCall';
    const held = !later && (await within(env.clock, RESPONSE_END_MS, wave.held));
    this.#guard.check();
    if (!held) return;
    const ended = await wave.readRest();
    const rest = ended ? wave.takeText() : '';
    if (rest) await this.#store(rest);

    this.#deadline.pause();
    // Until its response has ended, the model may have more to say or its stream may be broken, so it cannot be left waiting.
    await this.#wait(response, ended ? response.wait : 'none');
    await this.#admit();
    this.#deadline.restart();

    await this.#steer(wave, ended);
    this.#since = env.clock.now();
    // The next call may come from a new response, which has neither this one's list nor its wait.
    if (!ended) this.#response = { ...response, list: undefined, wait: 'none' };
    this.#currentResponse();
  }

  /** Resolves when the model is to be asked again. No request is owed meanwhile, so a crash costs none. */
  async #wait({ list, askedAt }: ModelResponse, wait: Wait): Promise<void> {
    const { env, agent, journal } = this.#context;
    const { signal } = this.#deadline;
    const graceMsOf = (name: string) => agent.tools.find(name)?.graceMs;
    const held = { wait, list, tookMs: env.clock.now() - askedAt, missed: this.#maybeMissed, graceMsOf };
    const begin = () => {
      journal.record.waitChanged(waitOf(journal.situation, held));
      journal.change((state) => state.flushScripts(this.#job));
    };
    if (wait !== 'none') await journal.step(begin, signal);
    if (!(await untilAsked(this.#context, signal, held))) throw new TurnClosed('waitMs');
  }

  #admit(): Promise<void> {
    const { inbox } = this.#context.journal.stored;
    const unsent = inbox.reduce((sum, { box }) => sum + tokensOfText(box.contents), 0);
    return admitRequest(this.#context, this.#thread.estimate + unsent, this.#deadline.signal);
  }

  /** Moves the inbox into history, and sends the thread all that it has not read. */
  async #steer(wave: Wave<ThreadValue>, responseEnded: boolean): Promise<void> {
    const { journal } = this.#context;
    const thread = this.#thread;
    const { signal } = this.#deadline;
    const { flush, input } = await journal.step(() => {
      this.#maybeMissed = responseEnded ? [] : [...this.#maybeMissed, ...journal.state.unread()];
      journal.record.waitChanged(undefined);
      const flush = journal.change((state) => state.prepareMailboxFlush(this.#job)).value;
      // A request for approval adds no box, so a header alone carries the note about it.
      const header = thread.untoldApprovals(journal).length > 0;
      const values =
        flush?.values ?? (header ? [{ kind: 'header', id: journal.state.boxes().length + 1 } as const] : []);
      return { flush, input: thread.read(journal, values) };
    }, signal);

    // Codex decides whether to compact by this very response's size, as soon as the wave is answered.
    if (!responseEnded && wave.usage) thread.reported(wave.usage);
    const picturesFit = thread.hasRoomForPictures(input);
    thread.added(input, responseEnded ? 'betweenResponses' : 'duringResponse');
    if (thread.tokens > this.#room || tokensOf(input) * BYTES_PER_TOKEN > MAX_INPUT_CHARS * 0.9)
      throw new TurnClosed('full');
    // The schema holds for every message of its turn, so the model could not answer a user in plain words.
    const needsPlainWords = this.#outputSchema && input.some(({ box }) => box?.type === USER_MESSAGE);
    if (needsPlainWords || !picturesFit) throw new TurnClosed('input');
    if (input.length === 0) return;

    await thread.withPictures(this.#context, input, () => {
      signal.throwIfAborted();
      return wave.steer(input);
    });
    if (flush) await journal.step(() => journal.change((state) => state.commitMailboxFlush(flush)), signal);
  }

  /** The model goes on without having made a call. */
  async #onContinuation(text: string, after: 'commentary' | 'response'): Promise<void> {
    const { journal } = this.#context;
    this.#currentResponse();
    if (text) await this.#store(text);
    if (after === 'commentary') return;
    this.#guard.sawUnaskedRequest();
    await this.#admit();
    // With no call held, a steer could be lost at the turn's end. A new turn is the only sure way to let input in.
    if (lacksInput(journal.situation, this.#maybeMissed)) throw new TurnClosed('input');
  }

  #onEvent(event: ShimEvent): void {
    const { journal, feed } = this.#context;
    if (event.type === 'compacted') {
      this.#thread.compacted();
    } else if (event.type === 'responseEnd') {
      this.#response = undefined;
      this.#guard.sawResponseEnd();
      this.#deadline.restart();
      this.#thread.reported(event.usage);
      this.#spend(event.usage);
    } else if (event.type === 'search') {
      this.#thread.added([{ kind: 'passage', text: event.text }], 'betweenResponses');
      const record = () => {
        this.#recordInstructions();
        journal.change((state) => state.recordAction(WEB_SEARCH, event.text));
      };
      // It rejects only if the journal is broken, which the actor deals with.
      journal.step(record).catch(() => undefined);
    } else {
      this.#currentResponse();
      feed.live(event);
    }
  }

  /** Inside a step: ends a turn that will not complete. It keeps the finished text, and at a stop the rest too. */
  cutShort(reason: unknown): void {
    const { journal, feed } = this.#context;
    const job = this.#job;
    if (job === 0) return;
    this.#job = 0;
    const cutOff = hasCode(reason, 'stopped') && this.#unstored === undefined ? this.#shim.unfinishedText : '';
    const text = (this.#unstored ?? this.#shim.unstagedText) + cutOff;
    const reported = this.#response?.wave?.usage;
    if (reported) {
      this.#spend(reported);
    } else if (this.#response && this.#thread.model && !(reason instanceof CodexError)) {
      // The provider bills a response that we cut off, but never reports its size.
      const outputTokens = tokensOfText(feed.draft);
      this.#spend({ inputTokens: this.#thread.estimate, cachedInputTokens: 0, outputTokens });
    }
    if (!text || feed.draft !== text) feed.live({ type: 'discard' });
    if (text || reason instanceof CodexError) this.#recordInstructions();
    if (cutOff) journal.change((state) => state.recordStoppedText(job, text), this.#since);
    else if (text) journal.change((state) => state.prepareStage(job, text, []), this.#since);
    const wasWriting = !text && !journal.control.wait;
    journal.change((state) => state.fail(job, messageOf(reason), true), wasWriting ? this.#since : undefined);
    // A model that was waiting goes on waiting. Any other has yet to answer what it was sent.
    journal.change((state) => state.reset(!journal.control.wait));
  }

  /** Stores text and the calls that follow it, and returns the list of the response that is being written. */
  #store(text: string, values: readonly BoxValue[] = []): Promise<ToolCallId | undefined> {
    const { journal } = this.#context;
    this.#unstored = text;
    return journal.step(() => {
      this.#recordInstructions();
      const wave = { job: this.#job, since: this.#since, text, values, list: this.#response?.list };
      const list = recordWave(journal, wave);
      this.#unstored = undefined;
      this.#since = journal.now();
      return list;
    }, this.#deadline.signal);
  }

  #recordInstructions(): void {
    recordInstructions(this.#context.journal, this.#thread.setup.instructions);
  }

  #currentResponse(): ModelResponse {
    this.#response ??= { askedAt: this.#context.journal.now(), wait: 'none' };
    return this.#response;
  }

  #spend(usage: Usage): void {
    const { journal } = this.#context;
    journal.record.contextMeasured(usage);
    journal.spend(usage, this.#thread.model);
  }
}
