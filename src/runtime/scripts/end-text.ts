import type { ToolOutcome } from '../../boxes/tool-fields.js';
import {
  type Failure,
  type FailureKind,
  INPUT_VALUES,
  RETURNED_CHARS,
  type ScriptEnd,
} from '../../engines/protocol.js';
import { LABELS, quoted } from '../../state/script-account.js';
import { failed, succeeded } from '../../tools/outcome.js';
import type { Limits } from '../limits.js';

/** For the marks that open each line. */
const QUOTE_CHARS = 2000;
/** For what a script has printed and returned, together. */
const OUTPUT_CHARS = RETURNED_CHARS + QUOTE_CHARS + 1000;
const ERROR_CHARS = 2100;

/** What has gone wrong, and what to change. */
const PROBLEMS: Record<FailureKind, (where: string, limits: Limits) => string> = {
  syntax: (where) =>
    `The script has a syntax error${where}, so nothing ran. Write the body of an async function, in plain JavaScript.`,
  threw: (where) => `The script threw${where}.`,
  unhandled: (where) =>
    `The script left a rejected promise unhandled${where}. Await every promise, or catch its error.`,
  neverSettles: () =>
    'The script waits for a promise that nothing can settle, as no call or timer is open. Await only calls and timers.',
  badReturn: () =>
    'What the script returned cannot be written as JSON. Return plain data, with no circle and no promise in it.',
  diverged: () => 'The script was resumed, and did not make the same calls as before, so it started nothing more.',
  calls: (_where, { scriptCalls }) =>
    `The script went over the limit scriptCalls of ${scriptCalls} calls and timers. Make fewer, or divide the work among scripts.`,
  memory: (where, { scriptMemoryBytes }) =>
    `The script's data, or its calls' inputs and results, went over the limit scriptMemoryBytes of ${scriptMemoryBytes}${where}. Work on less data.`,
  input: (_where, { resultChars }) =>
    `The input of a call was too large: it may have ${resultChars} characters (the limit resultChars) and ${INPUT_VALUES} values. Send it in parts.`,
  compute: (where, { scriptComputeMs }) =>
    `The script computed for longer than the limit scriptComputeMs of ${scriptComputeMs}${where}. Look for an endless loop, or a regular expression that backtracks.`,
  engine: (where) => `The engine that runs scripts failed${where}. Simplify the script, or make the calls directly.`,
};

/** What the model is told of a script's end, less the account of its calls. */
export function outcomeOfScript(
  { failure, returned, pictures }: ScriptEnd,
  printed: string,
  limits: Limits,
): ToolOutcome {
  const tooLong = (returned?.length ?? 0) > RETURNED_CHARS;
  const problems = [
    failure && problemOf(failure, limits),
    tooLong &&
      `The script returned more than ${RETURNED_CHARS} characters, so the value was dropped. Return only what you need to read.`,
    pictures.length > limits.attachments &&
      `The script showed more pictures than the limit attachments of ${limits.attachments}. Show fewer.`,
  ].filter(Boolean);
  const kept = returned && !tooLong ? quoted(LABELS.returned, returned, RETURNED_CHARS + QUOTE_CHARS) : '';
  const text = [...problems, printed && quoted(LABELS.printed, printed, OUTPUT_CHARS - kept.length), kept]
    .filter(Boolean)
    .join('\n');
  return problems.length > 0 ? failed(text) : succeeded(text);
}

function problemOf({ kind, error, line }: Failure, limits: Limits): string {
  const problem = PROBLEMS[kind](line === undefined ? '' : ` at line ${line}`, limits);
  return error === undefined ? problem : quoted(problem, error, ERROR_CHARS);
}
