// The words on a closed card.
import { withoutChildId } from '../../src/boxes/child-text.js';
import { type Call, type CallResult, isQueued, lastLine, resultText, type WholeCall } from '../../src/view/index.js';
import { asOnScreen } from '../../src/view/text/screen.js';
import { codeGist, scriptLine } from '../scripts/script-text.js';
import { exactly } from '../ui/format.js';
import { fieldsOf, gist } from './arguments.js';
import { type Look, NEEDS_ANSWER } from './call-look.js';
import { changesGist } from './changes.js';
import { runCountOf } from './runs.js';

const LINE_CHARS = 300;

/** What tells a call from others of the same tool: its task, the files that it changes, or else its arguments. */
export function summaryOf({ result, approval, arguments: input, script, timer, child }: WholeCall): string {
  const field = (wanted: string) => fieldsOf(input).find(({ name }) => name === wanted)?.value;
  if (timer) return `${gist(input)} ms`;
  if (script) return codeGist(field('code') ?? '');
  if (child !== undefined) return codeGist(field('task') ?? '');
  const changes = result?.changes ?? approval?.preview?.changes ?? [];
  return changesGist({ changes, proposed: !result }) ?? gist(input);
}

export function marksOf(call: Call): string {
  const { approved, result } = call;
  const runs = runCountOf(call);
  const marks = [
    (approved || result?.decision?.approved) && 'Approved',
    (result?.input ?? approved?.input) && 'Edited',
    result?.reused && 'Reused',
    runs > 1 && `${runs} runs`,
  ];
  return marks.filter(Boolean).join(' · ');
}

/** Whether a script has come to its own end, so that its result holds what it printed and returned. */
export function hasSections({ ending }: CallResult): boolean {
  return ending === 'done' || ending === 'failed';
}

/** The newest line of a call's output, or the first of its result. */
export function latestOf({ result, output, progress, script, child }: Call): string {
  if (!result) return lastLine(asOnScreen(output ?? progress.at(-1) ?? ''));
  if (script && hasSections(result)) return asOnScreen(scriptLine(result.text, result.status));
  const text = asOnScreen(withoutChildId(child, resultText(result)));
  return result.output ? lastLine(text) : (text.slice(0, LINE_CHARS).trim().split('\n')[0] ?? '');
}

/** What a call is doing, for as long as it has shown nothing. */
export function placeholderOf(call: Call, { tone, label }: Look): string {
  const { result, approval, question, deferred, child, script, timer } = call;
  if (timer) return deferred?.dueAt === undefined ? 'A timer' : `A timer, until ${exactly(deferred.dueAt)}`;
  if (result) return result.neverStarted || result.ending === 'denied' ? 'Nothing ran' : 'No output';
  if (approval) return 'Open it to approve or deny';
  if (question || label === NEEDS_ANSWER) return 'Waiting for an answer, below the last message';
  if (script && tone === 'asking') return 'Waiting for approval, below the last message';
  if (script && tone === 'deferred') return 'Waiting for its calls';
  if (isQueued(call)) return 'Waiting for its turn to run';
  if (!deferred) return tone === 'running' ? 'Running…' : 'No result yet';
  return child === undefined ? 'Waiting for its result' : 'Waiting for the sub-agent';
}
