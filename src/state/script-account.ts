// The text of a script's result. It stays below the size at which a result is cut for the model. Every line that the
// script may have written opens with "> ", and no other line does, so nothing can pass for the account.

import type { ToolOutcome } from '../boxes/tool-fields.js';
import { isInDoubt, type LoggedCall, type LoggedResult, type ScriptLog, unreusedSuccesses } from './script-log.js';

const LINE_BREAK = /\r\n|[\n\v\f\r\x85\u2028\u2029]/g;
/** For each list of calls in the account. */
const LIST_CHARS = 2400;
const INPUT_CHARS = 150;
const COUNTED_TOOLS = 8;

/** The labels of what a script has written. The page divides a result by them. */
export const LABELS = { printed: 'Printed:', printedSoFar: 'Printed so far:', returned: 'Returned:' } as const;
/** The line that `quoted` puts in place of a text's middle. */
export const GAP = /^\(\d+ characters are left out\.\)$/;

/** Text that the script may have written, under a label of ours. Past `chars`, its middle is left out. */
export function quoted(label: string, text: string, chars = Number.POSITIVE_INFINITY): string {
  const lines = `> ${text.replace(LINE_BREAK, '\n> ')}`;
  if (lines.length <= chars) return `${label}\n${lines}`;
  const half = Math.ceil(chars / 2);
  return `${label}\n${lines.slice(0, half)}\n(${lines.length - 2 * half} characters are left out.)\n> ${lines.slice(-half)}`.toWellFormed();
}

/** How the last line of a failed script's result begins. It is for the model alone. */
export const REUSE_ADVICE = 'To go on without repeating the calls that succeeded,';

/** A script's result, with the account of its calls. `boxId` is the number of its Tool Call box. */
export function withAccount({ status, text }: ToolOutcome, script: ScriptLog, boxId: number): string {
  const account = accountOf(script);
  const advice = `${REUSE_ADVICE} send the code again with "reuse": ${boxId}. To run one of them anew, as a read after a change, write tools.NAME(input, {fresh: true}).`;
  return (status === 'ok' ? [account, text] : [text, account, advice]).filter(Boolean).join('\n');
}

function accountOf(script: ScriptLog): string {
  const results = script.results.filter(({ call }) => !call.step.timer);
  const unmatched = unreusedSuccesses(script).filter(({ call }) => !call.step.timer);
  const resultsThat = (matches: (result: LoggedResult) => unknown) => results.filter(matches);
  return [
    summaryOf(script),
    ...list(
      'Denied',
      resultsThat(({ end }) => end.ending === 'denied'),
      (each) => named(each.call) + because(each.end),
    ),
    ...list(
      'Edited',
      resultsThat(({ end }) => end.input),
      ({ call, end }) => `${named(call)} ran as ${short(end.input ?? '')}${because(end)}`,
    ),
    ...list('Approved with a remark', remarksOf(results), (each) => named(each.call) + because(each.end)),
    ...list('In doubt, so check their effects before you repeat them', resultsThat(isInDoubt), ({ call }) =>
      named(call),
    ),
    ...list(
      'Still open, and their results will wake you',
      [...script.open],
      (call) => `${call.callId}: ${named(call)}`,
    ),
    ...list('These succeeded earlier, and no call here matched them', unmatched, ({ call }) => named(call)),
  ].join('\n');
}

function because({ decision }: LoggedResult['end']): string {
  return decision?.reason ? `, because ${short(decision.reason)}` : '';
}

/** The first call with each reason, as one approval can cover thousands. An edited call has a line of its own. */
function remarksOf(results: readonly LoggedResult[]): LoggedResult[] {
  const seen = new Set<string>();
  return results.filter(({ end: { decision, input } }) => {
    const reason = decision?.approved && !input && decision.reason;
    return reason && !seen.has(reason) && seen.add(reason);
  });
}

/** One line that counts the calls by how they stand, and by tool. */
export function summaryOf({ calls }: ScriptLog): string {
  const made = [...calls.values()].filter(({ step }) => !step.timer);
  if (made.length === 0) return 'The script made no call.';
  const tools = counted(made.map(({ name }) => nameOf(name)));
  const byTool = [...tools.slice(0, COUNTED_TOOLS), ...(tools.length > COUNTED_TOOLS ? ['others'] : [])].join(', ');
  return `The script made ${made.length} ${made.length === 1 ? 'call' : 'calls'} (${byTool}): ${counted(made.map(standingOf)).join(', ')}.`;
}

function standingOf({ result }: LoggedCall): string {
  if (!result) return 'open';
  const { ending, reused, neverStarted } = result.end;
  if (isInDoubt(result)) return 'in doubt';
  return reused ? 'reused' : neverStarted && ending !== 'failed' ? 'never started' : ending;
}

/** The commonest first. */
function counted(words: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a).map(([word, count]) => `${count} ${word}`);
}

function list<T>(label: string, items: readonly T[], lineOf: (item: T) => string): string[] {
  const lines: string[] = [];
  let chars = 0;
  for (const item of items) {
    const line = `- ${lineOf(item)}`;
    chars += line.length + 1;
    if (chars > LIST_CHARS) break;
    lines.push(line);
  }
  const rest =
    lines.length < items.length ? [`- and ${items.length - lines.length} more, which read_history finds`] : [];
  return items.length > 0 ? [`${label}:`, ...lines, ...rest] : [];
}

export function named({ name, arguments: input }: LoggedCall): string {
  return `${nameOf(name)} ${short(input)}`;
}

/** A script can call any name, and no tool's has a space. */
function nameOf(name: string): string {
  return name.replace(/[\s\p{C}]/gu, '_');
}

function short(text: string): string {
  return (text.length > INPUT_CHARS ? `${text.slice(0, INPUT_CHARS)}…` : text).replace(LINE_BREAK, ' ').toWellFormed();
}
