import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../base/errors.js';
import { modelInput } from '../../state/model-input.js';
import type { ConversationContext } from '../calls/context.js';
import { admitRequest } from './budget.js';
import { planCheckpoint, planWholeCheckpoint, summarise } from './checkpoint.js';
import { StallError, TurnClosed } from './failures.js';
import { threadSetup } from './instructions.js';
import type { KeptThreads } from './kept-threads.js';
import { ModelThread, notesOf, type ThreadSetup, tokensOf, tokensOfText } from './thread.js';

/** A checkpoint comes at this share of the size at which Codex would compact, to leave room for a response. */
const CHECKPOINT_AT = 0.8;
/** No summary makes the instructions shorter, so larger ones would bring a checkpoint at nearly every wave. */
const MAX_INSTRUCTIONS_SHARE = 0.75;
/** The least that one request for a summary covers, unless such a request has overflowed a very small window. */
const MIN_PART_TOKENS = { usual: 2000, afterOverflow: 500 };

/** The smallest `contextLimit` with which instructions of this size are accepted. */
export function leastContextLimit(instructionTokens: number): number {
  return instructionTokens / MAX_INSTRUCTIONS_SHARE / CHECKPOINT_AT;
}

/** Why the next turn starts with a checkpoint, whatever the size of its input seems to be. */
type CheckpointReason = { readonly kind: 'full' } | { readonly kind: 'overflowed'; readonly message: string };

/**
 * Gives each turn of a conversation its thread: the last one if that can be trusted and has room, and otherwise a new
 * one, after a checkpoint if history has outgrown the model's window.
 */
export class Threads {
  readonly #context: ConversationContext;
  readonly #keptThreads: KeptThreads;
  readonly #onRetire: (reason: unknown) => void;
  #thread: ModelThread | undefined;
  #checkpointReason: CheckpointReason | undefined;
  #summaryRoom = Number.POSITIVE_INFINITY;
  #minPartTokens = MIN_PART_TOKENS.usual;

  /** `onRetire` is called just before a thread is closed. */
  constructor(context: ConversationContext, keptThreads: KeptThreads, onRetire: (reason: unknown) => void) {
    const { journal, feed } = context;
    this.#context = context;
    this.#keptThreads = keptThreads;
    this.#onRetire = onRetire;
    this.#thread = keptThreads.take(feed.incarnation, journal.state.boxes().length);
    if (this.#thread) journal.change((state) => state.resumeThread());
  }

  /** Gives a thread that the input fits, after a checkpoint if need be, and the most tokens that it may hold. */
  async prepare(signal: AbortSignal): Promise<{ thread: ModelThread; room: number }> {
    const { journal } = this.#context;
    const { setup, room } = await this.#nextThread(signal);
    const instructionTokens = tokensOfText(setup.instructions);
    if (instructionTokens > room * MAX_INSTRUCTIONS_SHARE) {
      const problem = `The instructions and tool descriptions take about ${instructionTokens} of the ${Math.floor(room)} tokens that a thread may hold`;
      const advice =
        'Shorten them, raise contextTokens, or use a larger model. For a local model, run `meanwhile doctor`.';
      throw new StallError('context_overflow', `${problem}. ${advice}`);
    }

    const plan = await journal.step(() => {
      if (this.#canContinue(setup, room)) return undefined;
      this.retire();
      journal.change((state) => state.reset(true));
      if (!this.#checkpointReason && instructionTokens + tokensOf(this.#nextInput()) <= room) return undefined;
      return planCheckpoint(journal, room - instructionTokens, this.#checkpointReason?.kind === 'overflowed');
    }, signal);

    const overflow = this.#checkpointReason?.kind === 'overflowed' ? this.#checkpointReason : undefined;
    if (overflow && plan?.passages.length === 0) {
      // Cleared so that a retry asks the model again, instead of failing here with the same error.
      this.#checkpointReason = undefined;
      throw new StallError('context_overflow', overflow.message);
    }
    this.#summaryRoom = overflow ? Math.min(room, this.#summaryRoom) : room;
    if (plan) await summarise(this.#context, setup, plan, this.#partTokens(room), signal);
    await admitRequest(
      this.#context,
      (this.#thread?.estimate ?? instructionTokens) + tokensOf(this.#nextInput()),
      signal,
    );
    signal.throwIfAborted();
    this.#checkpointReason = undefined;
    this.#thread ??= new ModelThread(setup);
    return { thread: this.#thread, room };
  }

  /** Makes the checkpoint that somebody has asked for. It owes the model no turn. */
  async compact(signal: AbortSignal): Promise<void> {
    const { journal } = this.#context;
    const { setup, room } = await this.#nextThread(signal);
    const plan = await journal.step(() => {
      this.retire();
      journal.change((state) => state.retireThread());
      return planWholeCheckpoint(journal);
    }, signal);
    await summarise(this.#context, setup, plan, this.#partTokens(room), signal);
    await journal.step(() => journal.record.compactEnded(), signal);
    this.#checkpointReason = undefined;
  }

  /** Retires the thread of a turn or a checkpoint that has failed, and notes whether the next one needs a checkpoint. */
  failed(error: unknown): void {
    if (hasCode(error, 'context_overflow') && !(error instanceof StallError)) {
      // Later summaries must be smaller than what overflowed: the thread or, if there is none, a summary request.
      this.#checkpointReason = { kind: 'overflowed', message: error.message };
      this.#summaryRoom = Math.min(this.#summaryRoom, this.#thread?.tokens ?? this.#summaryRoom / 4);
      if (!this.#thread) this.#minPartTokens = MIN_PART_TOKENS.afterOverflow;
    }
    if (error instanceof TurnClosed && error.reason === 'full') this.#checkpointReason = { kind: 'full' };
    this.retire(error);
  }

  retire(reason?: unknown): void {
    this.#onRetire(reason);
    void this.#thread?.close();
    this.#thread = undefined;
  }

  keep(keepMs: number): void {
    const { journal, feed } = this.#context;
    const { state } = journal;
    if (!this.#thread?.alive || state.turn() === 'open' || state.replays() || state.unsubmitted().length > 0) return;
    this.#keptThreads.keep(feed.incarnation, this.#thread, state.boxes().length, keepMs);
    this.#thread = undefined;
  }

  /** What a new thread would be started with, and the most tokens that it may hold. */
  async #nextThread(signal: AbortSignal): Promise<{ setup: ThreadSetup; room: number }> {
    const { env } = this.#context;
    const setup = await threadSetup(this.#context, signal);
    const window = (await env.provider.contextLimit(setup.model)) * CHECKPOINT_AT;
    return { setup, room: Math.min(window, env.limits.contextTokens ?? window) };
  }

  #partTokens(room: number): number {
    return Math.max(this.#minPartTokens, Math.floor(Math.min(room, this.#summaryRoom) / 2));
  }

  #canContinue(setup: ThreadSetup, room: number): boolean {
    const thread = this.#thread;
    if (!thread || this.#context.journal.state.replays()) return false;
    const input = this.#nextInput();
    if (thread.tokens + tokensOf(input) <= room)
      return thread.alive && thread.hasRoomForPictures(input) && isDeepStrictEqual(thread.setup, setup);
    this.#checkpointReason ??= { kind: 'full' };
    return false;
  }

  #nextInput() {
    const { journal } = this.#context;
    return modelInput(journal.state.unsubmitted(), notesOf(journal));
  }
}
