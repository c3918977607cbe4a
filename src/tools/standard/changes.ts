import { structuredPatch } from 'diff';
import type { FileChange } from '../../boxes/file-change.js';
import type { OldFile } from './disk.js';
import { asRead } from './text.js';

/** Comparing holds up the whole process, so it gets little time and no huge input. */
const COMPARE_MS = 200;
const COMPARED_CHARS = 4_000_000;
const CONTEXT_LINES = 3;

/** The change from `old` to `text`. A file that is missing on one side is created or deleted, whatever `kind` says. */
export function changeOf(
  names: readonly string[],
  kind: 'replaced' | 'edited',
  old: OldFile | undefined,
  text: string | undefined,
): FileChange {
  const file = { path: names.join('/'), kind: !old ? 'created' : text === undefined ? 'deleted' : kind } as const;
  if (old?.unread) return { ...file, diff: '', incomplete: old.unread };
  const [before, after] = [old?.text ?? '', text ?? ''];
  if (before.length + after.length > COMPARED_CHARS) return { ...file, diff: '', incomplete: 'too_large' };
  return { ...file, diff: diffOf(asRead(before), asRead(after)) };
}

function diffOf(before: string, after: string): string {
  if (before === after) return '';
  const options = { context: CONTEXT_LINES, timeout: COMPARE_MS };
  const patch = before && after ? structuredPatch('', '', before, after, '', '', options) : undefined;
  // With no time to find what the two share, "every line was replaced" is still true.
  const hunks = patch?.hunks ?? [replacementOf(before, after)];
  return hunks
    .map(({ oldStart, oldLines, newStart, newLines, lines }) => {
      const heading = `@@ -${oldLines && oldStart},${oldLines} +${newLines && newStart},${newLines} @@`;
      return `${heading}\n${lines.join('\n')}\n`;
    })
    .join('');
}

function replacementOf(before: string, after: string) {
  const side = (sign: string, text: string) => {
    const lines = text ? text.replace(/\n$/, '').split('\n') : [];
    const note = text && !text.endsWith('\n') ? ['\\ No newline at end of file'] : [];
    return { count: lines.length, lines: lines.map((line) => sign + line).concat(note) };
  };
  const [removed, added] = [side('-', before), side('+', after)];
  const lines = removed.lines.concat(added.lines);
  return { oldStart: 1, oldLines: removed.count, newStart: 1, newLines: added.count, lines };
}
