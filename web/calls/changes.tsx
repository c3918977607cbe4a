import { type FileChange, revealHidden } from '../../src/view/index.js';

const DONE = { created: 'Created', replaced: 'Replaced', edited: 'Edited', deleted: 'Deleted' } as const;
const PROPOSED = { created: 'Create', replaced: 'Replace', edited: 'Edit', deleted: 'Delete' } as const;
const GAPS = {
  cut: 'The rest of this change is not shown.',
  binary: 'The old file is not text, so there is no diff.',
  too_large: 'The file is too large to compare.',
} as const;
const LINE_CLASSES: Readonly<Record<string, string>> = { '+': 'added', '-': 'removed', '@': 'aside', '\\': 'aside' };

interface Props {
  readonly changes: readonly FileChange[];
  /** Whether they are only what a call would do. */
  readonly proposed: boolean;
}

export function Changes({ changes, proposed }: Props) {
  return (
    <>
      {changes.map((change, index) => (
        <figure key={index} class="diff">
          <figcaption>{changeText(change, proposed)}</figcaption>
          {change.diff && (
            <pre>
              {linesOf(change).map((line, key) => (
                <span key={key} class={LINE_CLASSES[line.charAt(0)]}>
                  {`${revealHidden(line)}\n`}
                </span>
              ))}
            </pre>
          )}
          {change.incomplete && <p>{GAPS[change.incomplete]}</p>}
        </figure>
      ))}
    </>
  );
}

/** Such as `Edited app.py (+2 −1)`, or with several files `Edited app.py (+2 −1) and 2 more files`. */
export function changesGist({ changes: [first, ...others], proposed }: Props): string | undefined {
  if (!first) return undefined;
  const more = others.length === 0 ? '' : ` and ${others.length} more ${others.length === 1 ? 'file' : 'files'}`;
  return changeText(first, proposed) + more;
}

function changeText(change: FileChange, proposed: boolean): string {
  const { kind, path, movedFrom, incomplete } = change;
  const lines = linesOf(change);
  const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
  const size = incomplete ? '' : ` (+${count('+')} −${count('-')})`;
  const action =
    movedFrom === undefined ? (proposed ? PROPOSED : DONE)[kind] : `Move${proposed ? '' : 'd'} ${movedFrom} to`;
  return revealHidden(`${action} ${path}${size}`);
}

function linesOf({ diff }: FileChange): string[] {
  return diff.replace(/\n$/, '').split('\n');
}
