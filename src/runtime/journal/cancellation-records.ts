// These functions run inside a step. Each records what has come of giving a cancellation to its tool's `onCancel`.
import { newBox, SYSTEM_MESSAGE } from '../../boxes/box.js';
import type { Cancellation } from '../../domain/calls.js';
import { lacksTools } from '../../domain/overview.js';
import { MAX_RECOVERIES } from './control-record.js';
import type { Journal } from './journal.js';

/** At the default `retryMs`, these span a day. That outlasts most outages, and a deploy that lacks the tool. */
const MAX_RETRIES = 10;

/** Does nothing if the cancellation has been replaced since the try began, so that the new one is tried too. */
export function recordCancelTried(journal: Journal, tried: Cancellation, succeeded: boolean, retryMs: number): void {
  const { failures = 0 } = tried;
  const retry = { ...tried, failures: failures + 1, retryAt: journal.now() + retryMs * 4 ** failures };
  replaceEach(journal, (each) => {
    if (each !== tried) return each;
    if (succeeded) return undefined;
    return failures < MAX_RETRIES ? retry : recordGivenUp(journal, tried);
  });
}

export function recordCancelRetriesDue(journal: Journal): void {
  const isDue = ({ retryAt }: Cancellation) => retryAt !== undefined && retryAt <= journal.now();
  if (journal.control.cancellations?.some(isDue))
    replaceEach(journal, (each) => (isDue(each) ? { ...each, retryAt: undefined } : each));
}

/** An `onCancel` can be what kills its host. One that was waiting for a retry, or for its tools, had no part in the crash. */
export function recordCrashInCancel(journal: Journal): void {
  if (lacksTools(journal.overview)) return;
  replaceEach(journal, (each) => {
    if (each.retryAt !== undefined) return each;
    const crashes = (each.crashes ?? 0) + 1;
    return crashes <= MAX_RECOVERIES ? { ...each, crashes } : recordGivenUp(journal, each);
  });
}

/** The user and the model both believe that the job has ended, so history says otherwise. That does not wake the model. */
function recordGivenUp(journal: Journal, { name }: Cancellation): undefined {
  const text = `A call to ${name} was called off earlier, but its job could not be ended. That job may still be running.`;
  journal.change((state) => state.acceptNote(newBox(SYSTEM_MESSAGE, text)));
}

function replaceEach({ control, record }: Journal, next: (each: Cancellation) => Cancellation | undefined): void {
  record.cancellationsLeft(control.cancellations?.flatMap((each) => next(each) ?? []) ?? []);
}
