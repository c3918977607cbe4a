import type { UIMessage, UIMessageChunk } from 'ai';
import pLimit from 'p-limit';
import { hasCode, MeanwhileError, messageOf } from '../base/errors.js';
import { isRestoredFrom } from '../base/incarnation.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { ConversationApi, ConversationOptions, RuntimeApi } from '../client/index.js';
import type { ConversationStatus, OpenCall } from '../view/events.js';
import { isBusy } from '../view/index.js';
import type { ChangingStatus } from '../view/status-change.js';
import { type Answer, attachmentsOf, textOf } from './input.js';
import { OpenStreams } from './open-streams.js';
import { isToolPart, requestIn, toolChunks } from './parts.js';
import { Transcript } from './transcript.js';

type Stream = ReadableStream<UIMessageChunk>;

/** How long a stream stays open after a request for approval, for the script's other calls to end and be counted. */
const SCRIPT_GRACE_MS = 2000;

const APPEND_ONLY = 'History cannot be rewritten. Send another message, or fork the conversation.';
const OUT_OF_DATE = 'The conversation was replaced, or restored from a backup. Load it again.';

/** One conversation as one `useChat` sees it. All its streams are fed from a single stream of events. */
export class Session {
  readonly #client: RuntimeApi;
  readonly #id: string;
  readonly #streams = new OpenStreams(() => this.#following.abort());
  #transcript = new Transcript(this.#streams);
  /** That of the conversation which the transcript shows. */
  #incarnation: string | undefined;
  #following = new AbortController();
  readonly #inOrder = pLimit(1);
  #pendingSteps = 0;

  constructor(client: RuntimeApi, id: string) {
    this.#client = client;
    this.#id = id;
  }

  get isIdle(): boolean {
    return !this.#streams.isOpen && this.#pendingSteps === 0;
  }

  isDecided(answer: Answer): boolean {
    return this.#transcript.isDecided(answer);
  }

  load(): Promise<UIMessage[]> {
    return this.#step(async () => {
      if (!this.#streams.isOpen) this.#forget();
      const exists = await this.#catchUpIfStored();
      this.#streams.stale.clear();
      return exists ? this.#transcript.messages() : [];
    });
  }

  /** Sends a message. For one that is stored already, it leaves a stall and writes the reply again. */
  send(message: UIMessage, creation: ConversationOptions, signal?: AbortSignal): Promise<Stream> {
    return this.#step(async () => {
      const text = textOf(message);
      const attachments = attachmentsOf(message);
      const chat = await this.#client.conversation(this.#id, creation);
      await this.#checkIsShown({ mayBeNew: true });
      await this.#readHistory();
      if (this.#transcript.find(message.id)) {
        const reply = this.#transcript.lastReplyTo(message.id, text);
        if (!reply) throw new MeanwhileError('invalid_state', APPEND_ONLY);
        await chat.retry();
        const stream = this.#open(reply, signal);
        this.#streams.replay(reply);
        return stream;
      }
      const sent = await chat.send(text, { attachments, key: message.id });
      return this.#open(this.#transcript.expect(message.id, text, sent.id), signal);
    });
  }

  /** Sends the user's decisions and answers or, if there are none, leaves a stall. The stream continues the reply `shown`. */
  proceed(answers: readonly Answer[], shown: UIMessage, signal?: AbortSignal): Promise<Stream> {
    return this.#step(async () => {
      const chat = await this.#existing();
      await this.#readHistory();
      const reply = this.#transcript.find(shown.id) ?? { id: shown.id, role: 'assistant', parts: [] };
      const decisions = answers.filter((answer) => !this.isDecided(answer));
      let refusal: unknown;
      for (const answer of decisions) {
        if (this.isDecided(answer)) continue;
        try {
          await give(chat, answer);
          this.#transcript.markDecided(answer.callId);
        } catch (error) {
          // The stream must still open, to take the refused answer out of its part.
          if (!hasCode(error, 'invalid_argument') && !hasCode(error, 'limit_exceeded')) throw error;
          refusal = error;
        }
      }
      if (decisions.length === 0) await chat.retry();
      const stream = this.#open(reply, signal);
      await this.#catchUp();
      // The chat has missed whatever happened to these calls while the reply had no stream. A request that it
      // shows already is left alone: the user may have answered it just now, and writing it again would erase the answer.
      const requests = new Set(shown.parts.map(requestIn).filter(Boolean));
      const missed = reply.parts.filter(isToolPart).filter((part) => !requests.has(requestIn(part)));
      this.#streams.write(
        reply,
        missed.flatMap((part) => toolChunks(part, true)),
      );
      if (refusal) this.#fail(refusal);
      return stream;
    });
  }

  /** Takes over from any earlier stream. Null if the chat is up to date and nothing is going on. */
  resume(signal?: AbortSignal): Promise<Stream | null> {
    return this.#step(async () => {
      if (signal?.aborted) return null;
      this.#streams.end();
      if (!(await this.#catchUpIfStored()) || signal?.aborted) return null;
      const { current, view } = this.#transcript;
      const replies = new Set(this.#streams.stale);
      if (view.status && (isBusy(view.status) || view.status.stall)) replies.add(current);
      if (replies.size === 0) return null;
      const stream = this.#open(undefined, signal);
      for (const reply of replies) this.#streams.replay(reply);
      return stream;
    });
  }

  /** Ends the turn and every call. A chat that is not stored yet has nothing to stop. */
  stop(): Promise<void> {
    return this.#step(async () => {
      if (!(await this.#catchUpIfStored())) return;
      await (await this.#existing()).stop();
      await this.#catchUp();
    });
  }

  /** Ends the streams, and not the work. */
  disconnect(): Promise<void> {
    return this.#step(async () => this.#streams.end());
  }

  #forget(): void {
    this.#transcript = new Transcript(this.#streams);
    this.#incarnation = undefined;
  }

  /**
   * Throws if the chat shows messages that the server no longer has, since a stream cannot take them back. With `mayBeNew`,
   * the conversation may have been deleted, and a message starts another with the same ID.
   */
  async #checkIsShown({ mayBeNew = false } = {}): Promise<void> {
    const { incarnation, boxCount } = await this.#client.describe(this.#id);
    const shown = this.#incarnation ?? incarnation;
    if (mayBeNew && shown !== incarnation && !isRestoredFrom(incarnation, shown)) this.#forget();
    this.#incarnation ??= incarnation;
    if (this.#incarnation !== incarnation || boxCount < this.#transcript.view.lastBoxId)
      throw new MeanwhileError('invalid_state', OUT_OF_DATE);
  }

  async #existing() {
    const chat = await this.#client.conversation(this.#id, { create: false, resume: false });
    await this.#checkIsShown();
    return chat;
  }

  #open(reply: UIMessage | undefined, signal: AbortSignal | undefined): Stream {
    // An abort stops no work: `useChat` also aborts when it unmounts, and just before it starts another resume.
    const stream = this.#streams.open(reply, signal, () => {
      this.#streams.end();
      this.#following.abort();
    });
    if (reply && !this.#streams.reaches(this.#transcript.current)) this.#transcript.current = reply;
    return stream;
  }

  /**
   * Runs one thing at a time, with the events paused. The status that ends a stream is then always one from after the
   * command that opened it.
   */
  #step<T>(work: () => Promise<T>): Promise<T> {
    this.#pendingSteps += 1;
    return this.#inOrder(async () => {
      this.#following.abort();
      try {
        return await work();
      } finally {
        this.#pendingSteps -= 1;
        if (this.#streams.isOpen) void this.#follow();
      }
    });
  }

  async #follow(): Promise<void> {
    this.#following = new AbortController();
    const { signal } = this.#following;
    const finish = () => {
      this.#transcript.flush();
      this.#streams.end({ type: 'finish', finishReason: 'stop' });
      this.#following.abort();
    };
    let grace: ReturnType<typeof setTimeout> | undefined;
    const isLast = ({ fields, calls }: ChangingStatus) => {
      if (fields.stall || (fields.state !== 'running' && calls.size === 0)) return true;
      const awaitsUser = this.#awaitsUser(fields);
      if (awaitsUser && ![...calls.values()].some(isScriptAtWork)) return true;
      if (awaitsUser) grace ??= setTimeout(() => signal.aborted || finish(), SCRIPT_GRACE_MS);
      else {
        clearTimeout(grace);
        grace = undefined;
      }
      return false;
    };
    try {
      const { stall } = await this.#readUntil(isLast, signal);
      if (signal.aborted) return;
      if (!stall) finish();
      else
        this.#streams.end(
          { type: 'data-stall', data: stall, transient: true },
          { type: 'error', errorText: stall.message },
        );
    } catch (error) {
      if (!signal.aborted) this.#fail(error);
    } finally {
      clearTimeout(grace);
    }
  }

  /** `useChat` sends a decision or an answer only once its stream has ended, so a request for one ends it too. */
  #awaitsUser({ state }: Pick<ConversationStatus, 'state'>): boolean {
    return state !== 'running' && this.#transcript.awaitsDecision;
  }

  #fail(error: unknown): void {
    this.#streams.end({ type: 'error', errorText: messageOf(error) });
  }

  async #readHistory(): Promise<void> {
    if (!this.#transcript.isLive) await this.#catchUp();
  }

  async #catchUp(): Promise<void> {
    const wasLive = this.#transcript.isLive;
    await this.#readUntil(() => true);
    // The chat has the stored history from `load`, or does without it.
    if (!wasLive) this.#streams.stale.clear();
  }

  /** False if there is no such conversation, as before a new chat's first message. */
  async #catchUpIfStored(): Promise<boolean> {
    try {
      await this.#catchUp();
      return true;
    } catch (error) {
      if (hasCode(error, 'not_found')) return false;
      throw error;
    }
  }

  async #readUntil(isLast: (status: ChangingStatus) => boolean, signal?: AbortSignal) {
    const transcript = this.#transcript;
    const { view } = transcript;
    await this.#checkIsShown();
    signal?.throwIfAborted();
    transcript.resume();
    for await (const event of await this.#client.events(this.#id, { after: view.lastBoxId, changes: true, signal })) {
      signal?.throwIfAborted();
      if (event.type === 'reset') throw new MeanwhileError('invalid_state', OUT_OF_DATE);
      transcript.apply(event);
      const status = event.type === 'status' || event.type === 'statusChange' ? view.changingStatus : undefined;
      if (!status || !isLast(status)) continue;
      transcript.flush();
      return status.fields;
    }
    throw new MeanwhileError('closed', 'The conversation was deleted, or its server closed.');
  }
}

function give(chat: ConversationApi, answer: Answer): Promise<boolean> {
  const callId = answer.callId as ToolCallId;
  if ('outcome' in answer) return chat.resolve(callId, answer.outcome, { repeat: answer.repeat });
  return chat.decide(callId, answer.approved, answer.reason, { all: answer.all, repeat: answer.repeat });
}

function isScriptAtWork({ script, waitsForCalls, parent, approval, question, deferred }: OpenCall): boolean {
  return script ? !waitsForCalls : parent !== undefined && !approval && !question && !deferred;
}
