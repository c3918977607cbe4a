import { type Call, type ConversationView, durationOf } from '../../view/index.js';
import type { FoldedChange } from '../../view/script-folding.js';

/** A call that ends sooner has not made anybody look away. */
const JOB_MS = 3000;
/** Several calls often end or ask together, and one ring does for them all. */
const QUIET_MS = 1000;
/** Somebody who ends a call knows that it has ended. */
const CHOSEN_ENDINGS = new Set(['cancelled', 'stopped', 'denied']);

/** Decides when the terminal's bell rings: when a job ends, and when a call waits for a person. */
export class Bell {
  #rungAt = Number.NEGATIVE_INFINITY;
  #live = false;
  readonly #prompts = new WeakSet<object>();
  #status: ConversationView['status'];

  /** Takes the changes of one event, after `view` has applied it. */
  rings(view: ConversationView, changes: readonly FoldedChange[], now: number): boolean {
    const isWanted = this.#hasNewPrompt(view) || changes.some(needsAttention);
    const due = this.#live && isWanted && now - this.#rungAt >= QUIET_MS;
    // Everything up to the first status happened before this terminal attached.
    this.#live ||= view.status !== undefined;
    if (due) this.#rungAt = now;
    return due;
  }

  /** Whether the model has just left a command's prompt to the user. */
  #hasNewPrompt({ status, pendingCalls }: ConversationView): boolean {
    if (status === this.#status || status?.state === 'running') return false;
    this.#status = status;
    const prompts = [...pendingCalls].flatMap(({ terminal }) => (terminal?.prompt ? terminal : []));
    const unheard = prompts.filter((terminal) => !this.#prompts.has(terminal));
    for (const terminal of unheard) this.#prompts.add(terminal);
    return unheard.length > 0;
  }
}

function needsAttention(change: FoldedChange): boolean {
  if (change.type !== 'ended') return change.type === 'approval' || change.type === 'question';
  return !CHOSEN_ENDINGS.has(change.result.ending) && isJob(change.call);
}

function isJob(call: Call): boolean {
  return (durationOf(call) ?? 0) >= JOB_MS;
}
