import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '../../base/errors.js';
import { turnIsDue } from '../../domain/control.js';
import type { Agent } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import { longestBackoffMs } from '../journal/control-record.js';
import type { Journal } from '../journal/journal.js';
import { checkBudget } from './budget.js';
import { failureOf, StallError, stallCodeOf, TurnClosed } from './failures.js';
import { planCheckpoint, tokensOf, tokensOfText } from './input/context.js';
import { threadSetup } from './instructions.js';
import { ModelThread } from './model-thread.js';
import { gather } from './pacing.js';
import { summarise } from './summarise.js';
import { startTurnSpan } from './turn-span.js';

/** A checkpoint comes at this share of the size at which Codex would compact, to leave room for a response. */
const CHECKPOINT_AT = 0.8;
/** No summary makes the instructions shorter, so larger ones would bring a checkpoint at nearly every wave. */
const MAX_INSTRUCTIONS_SHARE = 0.75;

/** Why the next turn starts with a checkpoint, whatever the size of its input seems to be. */
type CheckpointReason = { readonly kind: 'full' } | { readonly kind: 'overflowed'; readonly message: string };

/** Runs turns for as long as one is owed: each on the last thread if that can be trusted, and otherwise on a new one. */
export class TurnLoop {
  readonly #env: Environment;
  readonly #agent: Agent;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #onIdle: () => void;
  #run: AbortController | undefined;
  #thread: ModelThread | undefined;
  #checkpointReason: CheckpointReason | undefined;
  #summaryBudget = Number.POSITIVE_INFINITY;

  constructor(env: Environment, agent: Agent, journal: Journal, feed: Feed, onIdle: () => void) {
    this.#onIdle = onIdle;
    this.#env = env;
    this.#agent = agent;
    this.#journal = journal;
    this.#feed = feed;
    const kept = env.keptThreads.take(feed.id, feed.session, journal.state.boxes().length);
    if (!kept) return;
    this.#thread = new ModelThread(env, agent, journal, feed, kept.setup, kept);
    journal.change((state) => state.resumeThread());
  }

  /** Sets an idle thread aside for the conversation's next owner in this process. */
  keepThread(keepMs: number): void {
    const kept = this.#thread?.keep();
    if (!kept) return;
    this.#env.keptThreads.keep(this.#feed.id, this.#feed.session, kept, keepMs);
    this.#thread = undefined;
  }

  /** Whether a turn is open, which it also is while its wave is held. */
  get inTurn(): boolean {
    return this.#run !== undefined;
  }

  wake(): void {
    const { stored, control } = this.#journal;
    // A stop that is still being written has already called off the turn that the store says is due.
    if (this.#run || !turnIsDue(stored.control) || !turnIsDue(control)) return;
    this.#run = new AbortController();
    // It rejects only when halted, or when the journal is broken; both are dealt with there.
    this.#loop(this.#run.signal).catch(() => undefined);
  }

  /** Inside a step: ends the turn, keeps its finished text and retires the thread. */
  halt(reason: Error): void {
    this.#run?.abort(reason);
    this.#run = undefined;
    this.#retire(reason);
  }

  async #loop(signal: AbortSignal): Promise<void> {
    const journal = this.#journal;
    while (turnIsDue(journal.stored.control)) {
      await this.#backOff(signal);
      await gather(journal, signal);
      const end = startTurnSpan(this.#agent, this.#feed.id, journal);
      try {
        await this.#turn(signal);
        end();
        this.#env.logger?.info({ conversation: this.#feed.id }, 'turn completed');
      } catch (error) {
        end(signal.aborted || error instanceof TurnClosed ? undefined : stallCodeOf(error));
        await journal.step(() => this.#failed(error), signal);
      }
      signal.throwIfAborted();
    }
    this.#run = undefined;
    this.#onIdle();
  }

  async #backOff(signal: AbortSignal): Promise<void> {
    const journal = this.#journal;
    const { retry } = journal.stored.control;
    if (!retry) return;
    const { clock, limits } = this.#env;
    const ms = Math.min(Math.max(0, retry.at - clock.now()), longestBackoffMs(limits.retryMs));
    await journal.until(({ control }) => !control.retry, signal, ms);
    await journal.step(() => journal.record.backoffEnded(), signal);
  }

  async #turn(signal: AbortSignal): Promise<void> {
    const env = this.#env;
    const agent = this.#agent;
    const journal = this.#journal;
    const beforeRequest = () => checkBudget(env, journal, this.#feed);
    const setup = threadSetup(agent, journal.control.settings, this.#feed.id);
    const room = (await env.provider.contextLimit(setup.model)) * CHECKPOINT_AT;
    const budget = Math.min(room, env.limits.contextTokens ?? room);
    const instructionTokens = tokensOfText(setup.instructions);
    if (instructionTokens > budget * MAX_INSTRUCTIONS_SHARE) {
      const problem = `The instructions and tool descriptions take about ${instructionTokens} of the ${Math.floor(budget)} tokens that a thread may hold`;
      throw new StallError('context_overflow', `${problem}. Shorten them, raise contextTokens, or use a larger model.`);
    }

    const plan = await journal.step(() => {
      const old = this.#thread;
      const input = old ? journal.state.unsubmitted() : [];
      if (old && old.size.tokens + tokensOf(input) > budget) this.#checkpointReason ??= { kind: 'full' };
      else if (old?.alive && old.size.hasRoomForPictures(input) && isDeepStrictEqual(old.setup, setup))
        return undefined;
      this.#retire();
      this.#prepareReplay();
      const tokens = instructionTokens + tokensOf(journal.state.unsubmitted());
      if (!this.#checkpointReason && tokens <= budget) return undefined;
      return planCheckpoint(
        journal.state.boxes(),
        budget - instructionTokens,
        this.#checkpointReason?.kind === 'overflowed',
      );
    }, signal);

    const overflow = this.#checkpointReason?.kind === 'overflowed' ? this.#checkpointReason : undefined;
    if (overflow && plan?.boxes.length === 0) {
      // Cleared so that a retry asks the model again, instead of failing here with the same error.
      this.#checkpointReason = undefined;
      throw new StallError('context_overflow', overflow.message);
    }
    this.#summaryBudget = overflow ? Math.min(budget, this.#summaryBudget) : budget;
    if (plan) await summarise(env, { journal, setup, beforeRequest }, plan, this.#summaryBudget, signal);
    await beforeRequest();
    signal.throwIfAborted();
    this.#checkpointReason = undefined;
    this.#thread ??= new ModelThread(env, agent, journal, this.#feed, setup);
    await this.#thread.runTurn(budget, signal);
  }

  /** Makes the state ready to fill a fresh thread. */
  #prepareReplay(): void {
    const status = this.#journal.state.status();
    if (status.kind !== 'stalled') this.#journal.change((state) => state.retireThread());
    else if (status.restartable) this.#journal.change((state) => state.restart());
    else this.#journal.recover();
  }

  #failed(error: unknown): void {
    const { record } = this.#journal;
    if (hasCode(error, 'context_overflow') && !(error instanceof StallError)) {
      // Later summaries must be smaller than what overflowed: the thread or, if there is none, a summary request.
      this.#checkpointReason = { kind: 'overflowed', message: error.message };
      this.#summaryBudget = Math.min(this.#summaryBudget, this.#thread?.size.tokens ?? this.#summaryBudget / 4);
    }
    this.#retire(error);
    if (error instanceof TurnClosed) {
      if (error.reason === 'full') this.#checkpointReason = { kind: 'full' };
      if (error.reason === 'waitMs') record.turnEnded(record.value.owed);
      return;
    }
    record.turnFailed(failureOf(error), this.#env.clock.now(), this.#env.limits.retryMs);
    const fields = { conversation: this.#feed.id, code: stallCodeOf(error), failures: record.value.failures };
    this.#env.logger?.warn(fields, record.value.stall ? 'stalled' : 'turn failed, recovering');
  }

  #retire(reason?: unknown): void {
    this.#thread?.cutShort(reason);
    void this.#thread?.close();
    this.#thread = undefined;
  }
}
