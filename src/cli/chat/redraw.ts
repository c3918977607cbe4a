// After a resize, or a change to a line that has scrolled away, the terminal library erases the screen and the scrollback
// and prints the whole chat again. That would erase what the user had in the terminal before, so it is rewritten here.
import { stripVTControlCharacters } from 'node:util';
import { type TUI, visibleWidth } from '@earendil-works/pi-tui';

const ERASE_EVERYTHING = '\x1b[2J\x1b[H\x1b[3J';

/** The library's private record of what it drew last. */
interface Drawn {
  readonly previousLines: readonly string[];
  readonly previousWidth: number;
  readonly hardwareCursorRow: number;
}

/** From now on, a full redraw replaces only the chat's own rows on the screen. */
export function keepScrollback(tui: TUI): void {
  const { terminal } = tui;
  const write = terminal.write.bind(terminal);
  terminal.write = (data) => {
    const [start, frame] = data.split(ERASE_EVERYTHING);
    write(frame === undefined ? data : start + redraw(tui as unknown as Drawn, frame.split('\r\n'), terminal));
  };
}

function redraw(drawn: Drawn, lines: readonly string[], { columns, rows }: TUI['terminal']): string {
  const { previousLines: old, previousWidth, hardwareCursorRow: cursor } = drawn;
  const rowsOf = (line: string) => (rewrapsLines() ? Math.ceil(visibleWidth(plain(line)) / columns) || 1 : 1);
  const below = old.slice(cursor + 1).reduce((sum, line) => sum + rowsOf(line), 0);
  // Finds the first old line that is still on the screen, and how far above the cursor it is.
  let [top, up] = [Math.min(cursor, old.length), 0];
  while (top > 0 && up < rows - 1 - below) up += rowsOf(old[--top] ?? '');
  const first =
    previousWidth === columns ? Math.min(top, firstDifference(old, lines)) : startOfSameText(old.slice(top), lines);
  // The library takes it that the screen shows the frame's last rows.
  const printed = lines.slice(Math.max(0, Math.min(first, lines.length - rows)));
  // Some terminals save the screen to the scrollback if it is erased from its corner, so one row is erased by itself.
  return `${up > 0 ? `\x1b[${up}A` : ''}\r\x1b[2K\x1b[C\x1b[J\r${printed.join('\r\n')}`;
}

/** Nearly every terminal wraps long lines again when it gets narrower. These two cut them. */
function rewrapsLines(): boolean {
  const { TERM, TMUX, XTERM_VERSION } = process.env;
  return TMUX !== undefined || (TERM !== 'linux' && XTERM_VERSION === undefined);
}

function firstDifference(old: readonly string[], lines: readonly string[]): number {
  const index = old.findIndex((line, at) => line !== lines[at]);
  return index < 0 ? old.length : index;
}

/** Where the text of the `erased` lines starts in a frame of another width. Its letters stay the same as it is wrapped. */
function startOfSameText(erased: readonly string[], lines: readonly string[]): number {
  const letters = (line: string) => plain(line).match(/[\p{L}\p{N}]/gu)?.length ?? 0;
  let missing = erased.reduce((sum, line) => sum + letters(line), 0);
  let start = lines.length;
  while (start > 0 && missing > 0) missing -= letters(lines[--start] ?? '');
  return start;
}

function plain(line: string): string {
  return stripVTControlCharacters(line).trimEnd();
}
