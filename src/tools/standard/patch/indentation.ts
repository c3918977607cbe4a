// Codex matches a patch's lines whatever their indentation, and then adds the new lines as they are written. That can
// change what a Python or YAML file means, so such a patch is refused.
import { asRead } from '../text.js';

const TAB = /^\t/m;
/** One space is left out, since it starts the lines of a block comment. */
const SPACES = /^ {2,}\S/m;
/** A makefile needs tabs for its recipes, whatever else it has. */
const MAKEFILE = /(^|\/)(GNU)?makefile[^/]*$|\.mk$/i;

/** Throws if the lines of an update are in the file only with other indentation. */
export function requireSameIndentation(file: string, update: readonly string[]): void {
  const lines = asRead(file).split('\n');
  const [indented, bare] = [joined(lines, 'trimEnd'), joined(lines, 'trim')];
  for (const hunk of update.join('\n').split(/^(?:@@|\*\*\* ).*\n?/m)) {
    const expected = hunk
      .trimEnd()
      .split('\n')
      .flatMap((line) => (line.startsWith('+') ? [] : line.slice(1)));
    if (indented.includes(joined(expected, 'trimEnd')) || !bare.includes(joined(expected, 'trim'))) continue;
    const form = TAB.test(file) && !SPACES.test(file) ? ', which is indented with tabs' : '';
    throw new Error(`The patch's lines are not indented as in the file${form}. Copy their indentation exactly.`);
  }
}

/** Throws if a file that was indented in one way would have both. */
export function requireOneIndentation(path: string, before: string, after: string): void {
  if (TAB.test(before) === SPACES.test(before) || !TAB.test(after) || !SPACES.test(after) || MAKEFILE.test(path))
    return;
  const [own, other] = TAB.test(before) ? ['tabs', 'spaces'] : ['spaces', 'tabs'];
  throw new Error(
    `It is indented with ${own}, and the patch adds lines with ${other}. If you mean that, use edit_file.`,
  );
}

function joined(lines: readonly string[], trim: 'trim' | 'trimEnd'): string {
  return `\n${lines.map((line) => line[trim]()).join('\n')}\n`;
}
