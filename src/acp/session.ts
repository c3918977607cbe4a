import type { ContentBlock, StopReason } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import { type ErrorCode, MeanwhileError, messageOf } from '../base/errors.js';
import type { Editor } from './editor.js';
import { Follower, type OpenConversation } from './follower.js';
import { type Message, messageOfPrompt } from './prompt.js';

/**
 * The stalls that the protocol has a reason for. Its `refusal` is not among them, because that tells the editor that the
 * prompt has left the history.
 */
const STOP_REASONS: Partial<Record<ErrorCode, StopReason>> = {
  output_limit: 'max_tokens',
  runaway: 'max_turn_requests',
};

/**
 * How long calls go on after a cancel. Zed sends the same cancel for its Stop button and before each new prompt, so only the
 * prompt that follows tells them apart. Between the two it makes a Git checkpoint, which is slow in a large repository.
 */
const NEXT_PROMPT_MS = 3000;

/** One session of the protocol: a conversation whose events go to the editor for as long as it is open. */
export class Session {
  readonly #source: OpenConversation;
  readonly #editor: Editor;
  readonly #warnings: string[];
  /** Each unanswered prompt, as a function that cancels it and is given the stop to wait for. */
  readonly #prompts = new Set<(stopped: Promise<void>) => void>();
  /** A cancel must not overtake the message that it cancels. */
  readonly #inOrder = pLimit(1);
  #follower: Follower | undefined;
  /** Set from a cancel until its calls are ended, or a prompt keeps them. */
  #stopTimer: NodeJS.Timeout | undefined;
  /** Ends the watch that keeps the model stopped for as long as the timer is set. */
  #endWatch: (() => void) | undefined;

  constructor(source: OpenConversation, editor: Editor) {
    this.#source = source;
    this.#editor = editor;
    this.#warnings = [...source.warnings];
  }

  get chat(): OpenConversation['chat'] {
    return this.#source.chat;
  }

  /** Sends the editor the whole history, and from then on whatever happens. */
  async replay(): Promise<void> {
    this.#follower?.end();
    this.#follower = new Follower(this.#source, this.#editor);
    await this.#follower.caughtUp();
  }

  /** Sends the message at once, whatever is running, and resolves when the conversation has settled or is cancelled. */
  async prompt(blocks: readonly ContentBlock[]): Promise<StopReason> {
    // This comes first, so that a prompt which is refused keeps the calls too.
    if (this.#clearStopTimer()) this.#follower?.showOpenCalls();
    const message = messageOfPrompt(blocks);
    let cancel: (stopped: Promise<void>) => void = () => {};
    const stopped = new Promise<void>((resolve) => {
      cancel = resolve;
    });
    this.#prompts.add(cancel);
    const work = this.#inOrder(() => this.#send(message)).then(() => this.#turnEnded());
    const failure = await Promise.race([work, stopped]).then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
    // The answer must follow the last update. If the store cannot be read, the answer matters more than the order.
    await this.#follower?.caughtUp().catch(() => undefined);
    if (!this.#prompts.delete(cancel)) return 'cancelled';
    if (!failure) return 'end_turn';
    const reason = failure.error instanceof MeanwhileError && STOP_REASONS[failure.error.code];
    if (reason) return reason;
    throw failure.error;
  }

  /** Stops the model now, and ends every call unless a prompt follows within `NEXT_PROMPT_MS`. */
  async cancel(): Promise<void> {
    const { chat } = this.#source;
    this.#stopTimer ??= setTimeout(() => void this.stop(), NEXT_PROMPT_MS);
    this.#endWatch ??= this.#follower?.onEvent(() => this.#keepModelStopped());
    await this.#endPrompts(async () => {
      const { state, calls } = chat.status();
      // A turn that only waits for its calls is left open, since stopping it would discard the prompt cache.
      if (state === 'running' || calls.length === 0) await chat.stop({ calls: false });
    });
  }

  /** Ends the turn and every call now. */
  async stop(): Promise<void> {
    this.#clearStopTimer();
    await this.#endPrompts(() => this.#source.chat.stop());
  }

  /** Ends the calls of a cancel that still waits for a prompt. They would otherwise resume when the session is loaded. */
  async finishCancel(): Promise<void> {
    if (this.#stopTimer) await this.stop();
  }

  async close(): Promise<void> {
    await this.#source.close().finally(() => this.#follower?.end());
  }

  /** A result that comes after a cancel wakes the model, which would then make calls that the user has said no to. */
  #keepModelStopped(): void {
    const { chat } = this.#source;
    const stopIfWoken = async () => {
      if (this.#stopTimer && chat.status().state === 'running') await chat.stop({ calls: false });
    };
    // If it fails, so does the stop of the calls, which says why.
    this.#inOrder(stopIfWoken).catch(() => undefined);
  }

  /** Each unanswered prompt answers `cancelled` once `stop` is done. */
  async #endPrompts(stop: () => Promise<void>): Promise<void> {
    this.#follower?.withdrawRequests();
    const stopped = this.#inOrder(stop).catch((error) =>
      this.#follower?.transcript.note(`The work could not be stopped. ${messageOf(error)}`),
    );
    for (const cancel of this.#prompts) cancel(stopped);
    this.#prompts.clear();
    await stopped;
  }

  /** Returns whether it was set. */
  #clearStopTimer(): boolean {
    const timer = this.#stopTimer;
    clearTimeout(timer);
    this.#stopTimer = undefined;
    this.#endWatch?.();
    this.#endWatch = undefined;
    return timer !== undefined;
  }

  /** An editor takes no prompt while one is unanswered, so a question that needs the next one ends the turn too. */
  async #turnEnded(): Promise<void> {
    const over = new AbortController();
    const { signal } = over;
    const ends = [this.#source.chat.settled({ signal }), this.#follower?.untilAsked(signal) ?? []].flat();
    await Promise.race(ends).finally(() => over.abort());
  }

  async #send({ text, attachments }: Message): Promise<void> {
    const transcript = this.#follower?.transcript;
    // These wait for a prompt, because an editor drops updates for a new session until it has been told the ID.
    for (const warning of this.#warnings.splice(0)) transcript?.note(warning);
    if (await this.#follower?.commandPrompts.takePrompt(text)) return;
    if (attachments.length === 0 && (await this.#follower?.questions.takePrompt(text))) return;
    const sending = this.#source.chat.send(text, { attachments });
    this.#follower?.expect(sending);
    await sending;
  }
}
