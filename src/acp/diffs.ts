import { resolve } from 'node:path';
import type { ToolCallContent } from '@agentclientprotocol/sdk';
import type { FileChange } from '../boxes/file-change.js';
import { revealHidden } from '../view/index.js';
import { codeContent } from './markdown.js';

const GAPS = {
  cut: 'the rest of its diff is too long to keep',
  binary: 'it is not text',
  too_large: 'it is too large for a diff',
} as const;

/** The protocol's diffs need absolute paths. With no `folder` to start from, the changes are shown as text. */
export function changesContent(changes: readonly FileChange[], folder: string | undefined): ToolCallContent[] {
  return changes.flatMap((change) => {
    const { kind, diff, movedFrom, incomplete } = change;
    const action = movedFrom === undefined ? kind : `moved from ${movedFrom}`;
    const heading = revealHidden(`${change.path}: ${action}${incomplete ? `; ${GAPS[incomplete]}` : ''}`);
    if (folder === undefined) return codeContent(`${heading}\n${revealHidden(diff)}`.trimEnd());

    const path = resolve(folder, change.path);
    const diffs = hunksOf(diff).map((hunk): ToolCallContent => {
      const oldText = kind === 'created' ? null : sideOf(hunk, '-');
      return { type: 'diff', path, oldText, newText: sideOf(hunk, '+') };
    });
    const diffsSayAll = diffs.length > 0 && kind !== 'deleted' && movedFrom === undefined && !incomplete;
    return diffsSayAll ? diffs : [codeContent(heading), ...diffs];
  });
}

function hunksOf(diff: string): string[] {
  return `\n${diff}`.split(/(?<=\n)@@[^\n]*\n/).slice(1);
}

/** A hunk's text before the change, or after it. */
function sideOf(hunk: string, sign: '-' | '+'): string {
  const lines = hunk.split(/(?<=\n)/);
  return lines
    .map((line, index) => {
      if (line[0] !== ' ' && line[0] !== sign) return '';
      const hasNoEnd = lines[index + 1]?.startsWith('\\');
      return line.slice(1, hasNoEnd ? -1 : undefined);
    })
    .join('');
}
