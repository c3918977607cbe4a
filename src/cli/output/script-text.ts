import type { OpenCall } from '../../view/events.js';
import { type Call, revealHidden } from '../../view/index.js';
import { breakCodeLines } from '../../view/text/code-lines.js';
import { callLabel, codeOf } from './call-text.js';
import { count } from './terminal.js';

const CODE_LINES = 40;
const CODE_CHARS = 4000;
/** How many of one script's calls have their diffs printed as they end. */
export const SCRIPT_DIFFS = 20;

/** The start of a script's code, with every character visible, and what is left out. Undefined for any other call. */
export function codeExcerpt(call: Call): { readonly code: string; readonly rest?: string } | undefined {
  const code = codeOf(call);
  if (code === undefined) return undefined;
  const whole = breakCodeLines(code.replace(/^\s*\n/, '').trimEnd());
  const shown = whole.slice(0, CODE_CHARS).toWellFormed().split('\n').slice(0, CODE_LINES).join('\n');
  const left = whole.length - shown.length;
  return { code: revealHidden(shown), ...(left > 0 && { rest: `… ${count(left, 'more character')}` }) };
}

/** The open calls but for those that are folded into a script which is still open. */
export function outsideScripts(calls: readonly OpenCall[]): OpenCall[] {
  const scripts = new Set(calls.filter(({ script }) => script).map(({ callId }) => callId));
  return calls.filter(({ parent = '' }) => !scripts.has(parent));
}

export function overflowText(script: Call): string {
  return `Further messages and late results from the calls of ${callLabel(script)} are not shown.`;
}
