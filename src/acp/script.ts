import type { ToolCallContent } from '@agentclientprotocol/sdk';
import type { FileChange } from '../boxes/file-change.js';
import { revealHidden, type Script } from '../view/index.js';
import { scriptSummary } from '../view/script-summary.js';
import { breakCodeLines } from '../view/text/code-lines.js';
import { changesContent } from './diffs.js';
import { codeContent, shortened, textContent } from './markdown.js';

/** Each update repeats all of a call's content, so the content has to stay small. */
const SHOWN_CALLS = 10;
const SHOWN_CHANGES = 50;
const SHOWN_DIFF_CHARS = 100_000;

/** The first changes that a script's calls have made, and how many others there are. */
interface ScriptChanges {
  readonly shown: readonly FileChange[];
  readonly left: number;
}

/** A script's code, its counts, a few of its calls, and the diffs of the files that they have changed. */
export function scriptContent(
  script: Script,
  { shown, left }: ScriptChanges,
  folder: string | undefined,
): ToolCallContent[] {
  return [
    ...(script.code === undefined ? [] : [codeContent(revealHidden(shortened(breakCodeLines(script.code))), 'js')]),
    codeContent(scriptSummary(script, SHOWN_CALLS)),
    ...changesContent(shown, folder),
    ...(left > 0 ? [textContent(`Changes of files that are not shown here: ${left}.`)] : []),
  ];
}

export function changesOf({ calls }: Script): ScriptChanges {
  const all = calls.filter(({ result }) => result?.changes).flatMap(({ result }) => result?.changes ?? []);
  let chars = 0;
  const shown = all.slice(0, SHOWN_CHANGES).filter(({ diff }, index) => {
    chars += diff.length;
    return index === 0 || chars <= SHOWN_DIFF_CHARS;
  });
  return { shown, left: all.length - shown.length };
}
