export const CHANGE_KINDS = ['created', 'replaced', 'edited', 'deleted'] as const;
export const DIFF_GAPS = ['cut', 'binary', 'too_large'] as const;

/** How many changes one call can report. */
export const MAX_FILES = 200;
const DIFF_CHARS = 20_000;
const ALL_DIFFS_CHARS = 100_000;
const PATH_CHARS = 4_096;
const PREVIEW_TEXT_CHARS = 20_000;

/** What a call did to one file, or would do. A change is shown to people, and the model does not read it. */
export interface FileChange {
  /** The file's path, relative to the workspace and written with `/`. For a move, this is the new path. */
  readonly path: string;
  /** What happened to the file. */
  readonly kind: (typeof CHANGE_KINDS)[number];
  /** The old path of a file that was moved. */
  readonly movedFrom?: string;
  /** The hunks of a unified diff, with no file header. The text is empty if no line changed. */
  readonly diff: string;
  /**
   * Why `diff` is not the whole change. A diff is `cut` to its start past 20,000 characters for a file, or 100,000 for
   * a call. The diff is empty for a file that is `binary`, or `too_large` at over 4 million characters.
   */
  readonly incomplete?: (typeof DIFF_GAPS)[number];
}

/** What a call would do, for the person who is asked to approve it. */
export interface Preview {
  /** The changes that the call would make to files. Only the first 200 are kept. */
  readonly changes?: readonly FileChange[];
  /** A description in words, which is cut at 20,000 characters. */
  readonly text?: string;
}

/** A copy of `value` if it is a change. It may come from a tool written in JavaScript, or from an imported box. */
export function readChange(value: unknown): FileChange | undefined {
  const { path, kind, movedFrom, diff, incomplete } = Object(value) as FileChange;
  if (!isPath(path) || typeof diff !== 'string' || !CHANGE_KINDS.includes(kind)) return undefined;
  const gap = DIFF_GAPS.find((known) => known === incomplete);
  return { path, kind, ...(isPath(movedFrom) && { movedFrom }), diff, ...(gap && { incomplete: gap }) };
}

/** The changes in `list`, held to the size that one call may store. */
export function readChanges(list: unknown): { changes?: FileChange[] } {
  let room = ALL_DIFFS_CHARS;
  const changes = (Array.isArray(list) ? list : [])
    .slice(0, MAX_FILES)
    .flatMap((value) => readChange(value) ?? [])
    .map((whole) => {
      const change = cutTo(Math.min(room, DIFF_CHARS), whole);
      room -= change.diff.length;
      return change;
    });
  return changes.length > 0 ? { changes } : {};
}

/** What is of use in a tool's preview, held to the size that an approval may store. */
export function readPreview(value: unknown): Preview | undefined {
  const { changes, text } = Object(value) as Preview;
  const notes = [
    typeof text === 'string' ? text.slice(0, PREVIEW_TEXT_CHARS) : '',
    typeof text === 'string' && text.length > PREVIEW_TEXT_CHARS ? `(Cut at ${PREVIEW_TEXT_CHARS} characters.)` : '',
    Array.isArray(changes) && changes.length > MAX_FILES
      ? `(Only ${MAX_FILES} of ${changes.length} files are shown.)`
      : '',
  ].filter(Boolean);
  const preview = { ...readChanges(changes), ...(notes.length > 0 && { text: notes.join('\n') }) };
  return preview.changes || preview.text ? preview : undefined;
}

function isPath(value: unknown): value is string {
  return typeof value === 'string' && value.length <= PATH_CHARS;
}

/** The change with at most this many characters of its diff, in whole lines. */
export function cutTo(chars: number, change: FileChange): FileChange {
  if (change.diff.length <= chars) return change;
  const start = change.diff.slice(0, chars);
  return { ...change, diff: start.slice(0, start.lastIndexOf('\n') + 1), incomplete: 'cut' };
}
