import type { ToolCallId } from '../../boxes/call-id.js';
import { isWorkedOnHere, scriptOf } from '../../domain/calls.js';
import type { ScriptLog } from '../../state/script-log.js';
import type { ConversationContext } from '../calls/context.js';
import type { RunningCalls } from '../calls/running-calls.js';
import { recordWindingDown } from '../journal/script-records.js';
import { ScriptRun } from './script-run.js';

/** How long a write waits for the engines. One that is slower has what it did stored by a later write. */
const HOLD_MS = 10;

/**
 * Runs a conversation's open scripts. Everything that they do is recorded just before a write, in `advance`. So one write
 * holds a result, the call that the script makes next, and the start of that call.
 */
export class Scripts {
  readonly #context: ConversationContext;
  readonly #calls: RunningCalls;
  readonly #runs = new Map<ToolCallId, ScriptRun>();

  constructor(context: ConversationContext, calls: RunningCalls) {
    this.#context = context;
    this.#calls = calls;
  }

  /** What their engines take. */
  get memoryBytes(): number {
    return [...this.#runs.values()].reduce((sum, run) => sum + run.memoryBytes, 0);
  }

  /** Inside a step. Returns at once if the conversation has no script. */
  advance(): Promise<void> | undefined {
    return this.#runs.size > 0 || this.#context.journal.record.scripts.size > 0 ? this.#advance() : undefined;
  }

  /** Call it once what was recorded is stored. */
  showOutput(): void {
    for (const run of this.#runs.values()) run.showOutput();
  }

  /** Drops every engine. A script that is still open goes on by replay. */
  unload(): void {
    for (const callId of this.#runs.keys()) this.#drop(callId);
  }

  async #advance(): Promise<void> {
    const { env, journal } = this.#context;
    const made: ToolCallId[] = [];
    let isLate = false;
    let cancel = () => {};
    const late = new Promise<void>((resolve) => {
      cancel = env.clock.after(HOLD_MS, () => {
        isLate = true;
        resolve();
      });
    });
    for (;;) {
      for (const callId of journal.record.scripts) made.push(...this.#record(callId));
      for (const callId of this.#runs.keys()) if (!journal.record.scripts.has(callId)) this.#drop(callId);
      const mayFeed = this.#runs.size > 0 && this.#context.currentAgent.ready();
      const reactions = (mayFeed ? [...this.#runs.values()] : []).flatMap((run) => run.feed() ?? []);
      if (reactions.length === 0) break;
      if (!isLate) await Promise.race([Promise.all(reactions), late]);
      if (!isLate) continue;
      for (const reaction of reactions) this.#recordLater(reaction);
      break;
    }
    cancel();
    if (made.length > 0) await this.#calls.startEarly(made);
  }

  #recordLater(reaction: Promise<void>): void {
    // An empty step brings another call of `advance`. It rejects only once the actor is closing.
    reaction
      .then(() => this.#context.journal.step(() => {}))
      .then(() => this.showOutput())
      .catch(() => undefined);
  }

  #record(callId: ToolCallId): ToolCallId[] {
    const { journal } = this.#context;
    const script = journal.state.scriptLog(callId);
    if (!script) return [];
    const hasFailed = () => scriptOf(journal.record.call(callId))?.failure !== undefined;
    const made = hasFailed() ? [] : (this.#runOf(script)?.record() ?? []);
    const call = journal.record.call(callId);
    if (call && hasFailed()) {
      this.#drop(callId);
      recordWindingDown(journal, call, script);
    }
    return made;
  }

  /** A script that only waits for a person, a time or another system needs no engine. One whose tools are not known yet waits for them. */
  #runOf(script: ScriptLog): ScriptRun | undefined {
    const { record } = this.#context.journal;
    const { callId } = script.start;
    if (this.#runs.get(callId)?.isLost) this.#drop(callId);
    const expectsResult = () => [...script.open].some((call) => isWorkedOnHere(record.call(call.callId)));
    const { currentAgent } = this.#context;
    const hasWork = () => scriptOf(record.call(callId))?.hasWork || expectsResult();
    if (!currentAgent.isReady || !this.#runs.has(callId)) {
      // A lookup that fails stalls only a conversation that has work, so a script that only waits must not ask for one.
      if (!hasWork()) return void this.#drop(callId);
      if (!currentAgent.ready()) return undefined;
    }
    if (!this.#runs.has(callId)) this.#runs.set(callId, new ScriptRun(this.#context, script));
    return this.#runs.get(callId);
  }

  #drop(callId: ToolCallId): void {
    this.#runs.get(callId)?.close();
    this.#runs.delete(callId);
  }
}
