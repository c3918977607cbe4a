import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { type Call, lastLine, resultText, type Script, stateOf } from '../../../view/index.js';
import { notableCalls } from '../../../view/script-summary.js';
import { briefArguments, callLabel, callNumber, endingText } from '../../output/call-text.js';
import { codeExcerpt } from '../../output/script-text.js';
import { cyan, dim, green, red, yellow } from '../../output/style.js';
import { oneLine } from '../../output/terminal.js';
import { highlight } from './highlight.js';
import { type Draw, prefixed, safe } from './layout.js';

const MARKS = { running: cyan('▸'), asking: yellow('?'), ok: green('✓'), error: red('✗') };

/** Parsing a call's arguments again for every frame would be slow when they are large. */
const briefs = new WeakMap<Call, string>();

/** Draws the start of a script's code. Undefined for any other call. */
export function scriptCode(call: Call): Draw | undefined {
  const excerpt = codeExcerpt(call);
  if (!excerpt) return undefined;
  const rest = excerpt.rest ? [dim(`${excerpt.rest} (/show ${callNumber(call)})`)] : [];
  const lines = [...highlight(safe(excerpt.code), 'js'), ...rest];
  return prefixed('  ', (width) => lines.flatMap((line) => wrapTextWithAnsi(line, width)));
}

/** An indented line for each of at most `limit` of a script's calls. */
export function foldedLines(script: Script, limit: number): string[] {
  return notableCalls(script, limit).map((call) => {
    const { result, approval, question, output, progress } = call;
    if (call.arguments !== undefined && !briefs.has(call)) briefs.set(call, oneLine(briefArguments(call), 60));
    const state = result
      ? endingText(result)
      : (approval && 'waits for approval') || (question && 'waits for an answer');
    const latest = oneLine(result ? resultText(result) : lastLine(output ?? progress.at(-1) ?? ''));
    const words = [MARKS[stateOf(call)], callLabel(call), briefs.get(call), state, latest && dim(`· ${latest}`)];
    return `  ${words.filter(Boolean).join(' ')}`;
  });
}
