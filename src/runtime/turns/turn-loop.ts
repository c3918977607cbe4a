import { stateOf } from '../../domain/overview.js';
import { isScriptTool, scriptTool } from '../agents/script-tool.js';
import type { ConversationContext } from '../calls/context.js';
import { recordStall } from '../journal/turn-records.js';
import { failureOf, stallCodeOf, TurnClosed } from './failures.js';
import type { KeptThreads } from './kept-threads.js';
import { Threads } from './threads.js';
import { Turn } from './turn.js';
import { startTurnSpan } from './turn-span.js';
import { untilAsked } from './until-asked.js';

/** Runs turns for as long as one is owed, and records each failure as a retry or a stall. */
export class TurnLoop {
  readonly #context: ConversationContext;
  readonly #threads: Threads;
  readonly #onIdle: () => void;
  #run: AbortController | undefined;
  #turn: Turn | undefined;

  constructor(context: ConversationContext, keptThreads: KeptThreads, onIdle: () => void) {
    this.#context = context;
    this.#onIdle = onIdle;
    this.#threads = new Threads(context, keptThreads, (reason) => {
      this.#turn?.cutShort(reason);
      this.#turn = undefined;
    });
  }

  /** Whether a turn is open, which it also is while its wave is held. */
  get inTurn(): boolean {
    return this.#run !== undefined;
  }

  /** Sets the thread aside for the conversation's next owner in this process, if it has read all of history. */
  keepThread(keepMs: number): void {
    this.#threads.keep(keepMs);
  }

  wake(): void {
    const { journal } = this.#context;
    // A stop that is still being written has already called off the turn that the store says is owed.
    if (this.#run || stateOf(journal.stored) !== 'running' || stateOf(journal.overview) !== 'running') return;
    this.#run = new AbortController();
    // It rejects only when halted, or when the journal is broken; both are dealt with there.
    this.#loop(this.#run.signal).catch(() => undefined);
  }

  /** Inside a step: ends the turn, keeps its finished text and retires the thread. */
  halt(reason: Error): void {
    this.#run?.abort(reason);
    this.#run = undefined;
    this.#threads.retire(reason);
  }

  async #loop(signal: AbortSignal): Promise<void> {
    const { env, journal, feed } = this.#context;
    while (stateOf(journal.stored) === 'running' && (await untilAsked(this.#context, signal))) {
      if (journal.control.retry) await journal.step(() => journal.record.retryEnded(), signal);
      const end = startTurnSpan(this.#context);
      try {
        await (journal.control.compact ? this.#threads.compact(signal) : this.#runTurn(signal));
        end();
        env.logger?.info({ conversation: feed.id }, 'turn completed');
      } catch (error) {
        end(signal.aborted || error instanceof TurnClosed ? undefined : stallCodeOf(error));
        await journal.step(() => this.#failed(error), signal);
      }
      signal.throwIfAborted();
    }
    signal.throwIfAborted();
    this.#run = undefined;
    this.wake();
    this.#onIdle();
  }

  async #runTurn(signal: AbortSignal): Promise<void> {
    const { env } = this.#context;
    const { thread, room } = await this.#threads.prepare(signal);
    this.#turn = new Turn(this.#context, thread, room, signal);
    if (isScriptTool(scriptTool.name, this.#context.agent)) env.engines.prepare();
    await this.#turn.run(signal);
  }

  #failed(error: unknown): void {
    const { env, journal, feed } = this.#context;
    const { record } = journal;
    this.#threads.failed(error);
    if (error instanceof TurnClosed) {
      if (error.reason === 'waitMs') record.faultsPassed();
      return;
    }
    const failure = failureOf(error);
    const retries = record.retryScheduled(failure, journal.now(), env.limits.retryMs);
    if (!retries) recordStall(journal, failure.stall);
    const fields = { conversation: feed.id, code: failure.stall.code, failures: record.value.failures };
    env.logger?.warn(fields, retries ? 'turn failed, recovering' : 'stalled');
  }
}
