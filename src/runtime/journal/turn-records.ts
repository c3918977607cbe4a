// These functions run inside a step. Each changes the state and the control record together, as a turn ends or is called off.
import type { Stall } from '../../base/errors.js';
import type { CallRecord } from '../../domain/calls.js';
import { nextInstructions } from '../../domain/given-instructions.js';
import { lastWordsOnTask } from '../../domain/task-words.js';
import type { BoxValue, ShimOutput } from '../../state/values.js';
import type { Journal } from './journal.js';

export interface Completion {
  readonly job: number;
  readonly output: ShimOutput<BoxValue>;
  /** When the model began on its last text. */
  readonly since: number;
  /** The last box before the turn. */
  readonly afterBoxId: number;
}

export function recordCompletion(journal: Journal, { job, output, since, afterBoxId }: Completion): void {
  const { record, state } = journal;
  const [response] = journal.change((each) => each.complete(job, output), since).appended;
  record.faultsPassed();
  const goesOn = journal.calls.length > 0 || state.unread().some(({ kind }) => kind === 'result');
  if (response && !goesOn) journal.endExchange({ through: response.box.id, stopped: false });

  // A child's call may never end, as when it has started a server, so its parent hears what it has said meanwhile.
  // A parent knows of requests for approval and of questions already.
  const { reportTo } = journal.control;
  if (!reportTo || journal.calls.every(onlyAwaitsPerson)) return;
  const words = lastWordsOnTask(state.boxes(), reportTo, { afterBoxId });
  if (words) record.reportChanged(reportTo.callId, { words: words.id });
}

/** What a script waits for shows in its calls. */
function onlyAwaitsPerson({ phase, question }: CallRecord): boolean {
  return question !== undefined || phase.kind === 'awaitingApproval' || (phase.kind === 'script' && !phase.hasWork);
}

/** Call it in the step that stores what the model has made of these instructions, so that they need no write of their own. */
export function recordInstructions(journal: Journal, text: string): void {
  const next = nextInstructions(journal.control.instructions, text, journal.state.boxes().length + 1);
  if (!next) return;
  journal.record.instructionsGiven(next.latest);
  journal.addKey(next.key, next.value);
  journal.addFiles(next.files);
}

export function recordStall(journal: Journal, stall: Stall): void {
  journal.change((state) => state.stall(stall));
  journal.record.retryEnded();
}

/** Somebody has asked the model to go on. That ends a stall, and starts every count again. */
export function recordGoingOn(journal: Journal): void {
  journal.record.askedToGoOn();
  if (!journal.state.stalled()) return;
  const { reportTo } = journal.control;
  if (reportTo?.toldOfStall) journal.record.reportChanged(reportTo.callId, { toldOfStall: undefined });
  journal.change((state) => state.reset(false));
  journal.record.faultsPassed();
}

/** After the turn has been halted. The exchange goes on if a call is left open, because its result will wake the model. */
export function recordStop(journal: Journal): void {
  const { record } = journal;
  journal.change((state) => state.dismiss());
  record.askedToGoOn();
  record.faultsPassed();
  record.retryEnded();
  record.compactEnded();
  record.waitChanged(undefined);
  if (journal.calls.length === 0) journal.endExchange({ through: journal.state.boxes().length, stopped: true });
}
