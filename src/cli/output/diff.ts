import type { ApprovalRequest } from '../../boxes/approval.js';
import type { FileChange } from '../../boxes/file-change.js';
import { revealHidden } from '../../view/text/hidden-characters.js';
import { changedToolText, isFileTool, wholeArguments } from './call-text.js';
import { bold, dim, green, red, type Style, unstyled } from './style.js';
import { count } from './terminal.js';

/** A line to show. `mark` is kept apart so that a screen which wraps `text` can indent the rest of it. */
export interface Row {
  readonly mark: string;
  /** Has no line break, and no control character but tabs. */
  readonly text: string;
  readonly style: Style;
}

interface DiffOptions {
  /** The changes are not made yet. */
  readonly proposed?: boolean;
  /** The most lines of one file to show, and how the user can see the others. */
  readonly limit?: { readonly lines: number; readonly hint: string };
}

const VERBS = {
  created: ['Created', 'Creates'],
  replaced: ['Replaced', 'Replaces'],
  edited: ['Edited', 'Edits'],
  deleted: ['Deleted', 'Deletes'],
  moved: ['Moved', 'Moves'],
} as const;

const INCOMPLETE = {
  cut: 'The rest of this diff is too long to keep.',
  binary: 'The file is not text, so it has no diff.',
  too_large: 'The change is too large for a diff.',
} as const;

/** Each file's title and diff. */
export function diffRows(changes: readonly FileChange[], { proposed = false, limit }: DiffOptions = {}): Row[] {
  return changes.flatMap((change) => {
    const lines = change.diff ? change.diff.replace(/\n$/, '').split('\n') : [];
    const shown = lines.slice(0, limit?.lines);
    const left = lines.length - shown.length;
    return [
      { mark: '', text: titleOf(change, lines, proposed), style: bold },
      ...shown.map(diffRow),
      ...(left > 0 ? [aside(`… ${count(left, 'more line')} (${limit?.hint})`)] : []),
      ...(change.incomplete ? [aside(INCOMPLETE[change.incomplete])] : []),
    ];
  });
}

/** What a person must see before they approve a call: its arguments, and what its tool says that it will do. */
export function approvalRows(name: string | undefined, approval: ApprovalRequest): Row[] {
  const { changes = [], text } = approval.preview ?? {};
  const diffIsEnough = isFileTool(name) && changes.length > 0 && !changes.some((each) => each.incomplete);
  return [
    ...(diffIsEnough ? [] : textRows(wholeArguments(approval.arguments))),
    ...changedToolText(approval).flatMap(textRows),
    ...diffRows(changes, { proposed: true }),
    ...(text ? textRows(revealHidden(text)) : []),
  ];
}

/** Rows as lines for stderr, each after `margin`. They have colours only if a terminal will show them. */
export function stderrLines(rows: readonly Row[], margin: string): string {
  const styled = process.stderr.isTTY && process.env.TERM !== 'dumb';
  return rows.map(({ mark, text, style }) => `${margin}${styled ? style(mark + text) : mark + text}\n`).join('');
}

function titleOf({ path, kind, movedFrom, incomplete }: FileChange, lines: string[], proposed: boolean): string {
  const verb = VERBS[movedFrom === undefined ? kind : 'moved'][proposed ? 1 : 0];
  const file = kind === 'created' ? `new file ${path}` : path;
  const target = kind === 'replaced' ? `${file}, in place of the file that was there` : file;
  const title = movedFrom === undefined ? `${verb} ${file}` : `${verb} ${movedFrom} to ${target}`;
  const counts = ['+', '-'].map((sign) => sign + lines.filter((line) => line.startsWith(sign)).length);
  const size = lines.length > 0 && !incomplete ? ` (${counts.join(' ')})` : '';
  // A line break in a file's name could pass for a line of the diff.
  return revealHidden(title).replaceAll('\n', '\\u{a}') + size;
}

function diffRow(line: string): Row {
  const mark = line.charAt(0);
  const text = revealHidden(line.slice(1));
  if (mark === '+') return { mark, text, style: green };
  if (mark === '-') return { mark, text, style: red };
  return mark === ' ' ? { mark, text, style: unstyled } : aside(revealHidden(line));
}

function aside(text: string): Row {
  return { mark: '', text, style: dim };
}

function textRows(text: string): Row[] {
  return text.split('\n').map((line) => ({ mark: '', text: line, style: unstyled }));
}
