import type { ScriptCounts } from '../boxes/call-end.js';
import { parseCallId } from '../boxes/call-id.js';
import type { Call, Script } from './call.js';
import { endingLabel, resultText } from './ending.js';
import { revealHidden } from './text/hidden-characters.js';
import { lastLine } from './text/last-line.js';

const LINE_CHARS = 100;
/** For each call to be shown, this many of the newest are searched, so that a frame costs no more as a script goes on. */
const SEARCHED_PER_CALL = 100;

/** Splits `counts` by state. Only a view's `script` can tell the calls that were stopped from those that failed. */
export function countsByState({ calls, done, failed }: ScriptCounts, script?: Script) {
  // A call's result comes just before the status that counts it.
  const stopped = Math.min(script?.stopped ?? 0, failed);
  return { done, failed: failed - stopped, stopped, open: calls - done - failed };
}

/** Such as `200 calls: 150 done, 2 failed, 48 open`. */
export function countsText(counts: ScriptCounts, script: Script | undefined): string {
  const { calls } = counts;
  const parts = Object.entries(countsByState(counts, script))
    .filter(([, amount]) => amount > 0)
    .map(([word, amount]) => `${amount} ${word}`);
  return calls === 0 ? 'no calls' : `${calls} call${calls === 1 ? '' : 's'}: ${parts.join(', ')}`;
}

/** At most `limit` calls, in the script's order: the oldest open ones, then recent failures, then the newest of all. */
export function notableCalls({ calls, open }: Script, limit: number): Call[] {
  const chosen = new Set<Call>();
  const take = (candidates: Iterable<Call>, most = limit) => {
    for (const call of candidates) {
      if (chosen.size >= most) break;
      chosen.add(call);
    }
  };
  const recent = calls.slice(Math.max(0, calls.length - limit * SEARCHED_PER_CALL));
  const ended = recent.filter(({ result, timer }) => result && !timer).reverse();
  const failed = ended.filter(({ result }) => result?.status === 'error');
  // Requests for approval show elsewhere too, so they must not crowd out the calls that run.
  const running = [...open].filter(({ approval }) => !approval);
  take(running, limit - Math.min(failed.length, Math.floor(limit / 3)));
  for (const candidates of [failed, open, ended]) take(candidates);
  const sequenceOf = ({ callId }: Call) => parseCallId(callId)?.sequence ?? 0;
  return [...chosen].sort((a, b) => sequenceOf(a) - sequenceOf(b));
}

/** A script's counts, and a line of plain text for each of its notable calls. */
export function scriptSummary(script: Script, limit: number): string {
  return [countsText(script.counts, script), ...notableCalls(script, limit).map(lineOf)].join('\n');
}

function lineOf({ name = 'call', arguments: input = '', result, approval, question, output, progress }: Call): string {
  const state = result ? endingLabel(result) : approval ? 'Awaits approval' : question ? 'Awaits an answer' : 'Open';
  const latest = result ? resultText(result) : lastLine(output ?? progress.at(-1) ?? '');
  return `${state}: ${brief(`${name} ${input}`)}${latest && ` → ${brief(latest)}`}`;
}

function brief(text: string): string {
  const line = revealHidden(text.slice(0, LINE_CHARS).toWellFormed().replace(/\s+/g, ' ').trim());
  return text.length > LINE_CHARS ? `${line}…` : line;
}
