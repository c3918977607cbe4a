import type { StopReason } from '@agentclientprotocol/sdk';
import pLimit from 'p-limit';
import { type ErrorCode, MeanwhileError, messageOf } from '../base/errors.js';
import { Follower, type OpenConversation } from './follower.js';
import type { Editor } from './permissions.js';
import type { Message } from './prompt.js';

/**
 * The stalls that the protocol has a reason for. Its `refusal` is not among them, because that tells the editor that the
 * prompt has left the history.
 */
const STOP_REASONS: Partial<Record<ErrorCode, StopReason>> = {
  output_limit: 'max_tokens',
  runaway: 'max_turn_requests',
};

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

  constructor(source: OpenConversation, editor: Editor) {
    this.#source = source;
    this.#editor = editor;
    this.#warnings = [...source.warnings];
  }

  /** Sends the editor the whole history, and from then on whatever happens. */
  async replay(): Promise<void> {
    this.#follower?.end();
    this.#follower = new Follower(this.#source, this.#editor);
    await this.#follower.caughtUp();
  }

  /** Sends the message at once, whatever is running, and resolves when the conversation has settled or is cancelled. */
  async prompt(message: Message): Promise<StopReason> {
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

  /** Ends the turn and every call. Each unanswered prompt then answers `cancelled`. */
  async cancel(): Promise<void> {
    this.#follower?.withdrawRequests();
    const stopped = this.#inOrder(() => this.#source.chat.stop()).catch((error) =>
      this.#follower?.transcript.note(`The work could not be stopped. ${messageOf(error)}`),
    );
    for (const cancel of this.#prompts) cancel(stopped);
    this.#prompts.clear();
    await stopped;
  }

  async close(): Promise<void> {
    await this.#source.close().finally(() => this.#follower?.end());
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
    const forget = transcript?.expect(text);
    await this.#source.chat.send(text, { attachments }).catch((error) => {
      forget?.();
      throw error;
    });
  }
}
