/** How far up a command can move the cursor to draw again. */
const ROWS = 100;
const ROW_CHARS = 16_000;
const ESCAPE_CHARS = 2_000;

const ESC = '\x1b';
const BELL = '\x07';
/** A control sequence with its arguments and its letter, a title or a link, any other escape, or a single control. */
const CONTROL = new RegExp(
  `${ESC}\\[([0-?]*)[ -/]*([@-~])|${ESC}\\][^${BELL}${ESC}\n]*(?:${BELL}|${ESC}\\\\)|${ESC}[ -/]*[0-~]|[\r\n\b${BELL}${ESC}]`,
  'g',
);
const REDRAWS = new RegExp(`[${ESC}\b]|\r(?!\n)`);
const UNFINISHED = new RegExp(`${ESC}(?:\\[[0-?]*[ -/]*|\\][^${BELL}${ESC}\n]*${ESC}?|[ -/]*)$`);

/** The last rows of output as a terminal would show them, so that a progress bar leaves only its last frame. */
export class Screen {
  #rows = [''];
  #row = 0;
  #column = 0;
  #unfinished = '';

  get text(): string {
    return this.#rows.join('\n');
  }

  /** Returns the text that has scrolled out of the cursor's reach. */
  write(more: string): string {
    const all = this.#unfinished + more;
    this.#unfinished = UNFINISHED.exec(all.slice(-ESCAPE_CHARS))?.[0] ?? '';
    const text = all.slice(0, all.length - this.#unfinished.length);
    let from = 0;
    for (const { 0: whole, 1: argument, 2: letter, index } of text.matchAll(CONTROL)) {
      this.#print(text.slice(from, index));
      this.#obey(letter ?? whole, argument);
      from = index + whole.length;
    }
    this.#print(text.slice(from));
    return this.#scroll();
  }

  #print(text: string): void {
    if (!text) return;
    const line = this.#rows[this.#row] ?? '';
    const end = this.#column + text.length;
    this.#rows[this.#row] = line.slice(0, this.#column).padEnd(this.#column) + text + line.slice(end);
    this.#column = end;
  }

  #obey(control: string, argument = ''): void {
    const count = Math.max(1, Number.parseInt(argument, 10) || 1);
    if ('\r\nEF'.includes(control)) this.#column = 0;
    if (control === '\n') this.#rows[++this.#row] ??= '';
    else if ('AF'.includes(control)) this.#moveToRow(this.#row - count);
    else if ('BE'.includes(control)) this.#moveToRow(this.#row + count);
    else if ('\bD'.includes(control)) this.#column = Math.max(0, this.#column - count);
    else if (control === 'C') this.#moveTo(this.#column + count);
    else if (control === 'G') this.#moveTo(count - 1);
    else if (control === 'K') this.#eraseInRow(argument);
    // Clearing the whole screen is ignored: the earlier output is still of use.
    else if (control === 'J' && !Number(argument)) {
      this.#eraseInRow('');
      this.#rows.length = this.#row + 1;
    }
  }

  #moveToRow(row: number): void {
    this.#row = Math.max(0, Math.min(this.#rows.length - 1, row));
    this.#moveTo(this.#column);
  }

  /** A few bytes must not make a huge row, so the cursor stays near the text. */
  #moveTo(column: number): void {
    this.#column = Math.min(column, (this.#rows[this.#row] ?? '').length + 200);
  }

  #eraseInRow(part: string): void {
    const line = this.#rows[this.#row] ?? '';
    if (part === '1') this.#rows[this.#row] = line.slice(this.#column + 1).padStart(line.length);
    else this.#rows[this.#row] = part === '2' ? '' : line.slice(0, this.#column);
  }

  #scroll(): string {
    const lastLong = this.#rows.findLastIndex((line) => line.length > ROW_CHARS);
    const gone = this.#rows.splice(0, Math.max(lastLong, this.#rows.length - ROWS));
    this.#row = Math.max(0, this.#row - gone.length);
    const [first = ''] = this.#rows;
    const excess = Math.max(0, first.length - ROW_CHARS);
    this.#rows[0] = first.slice(excess);
    if (this.#row === 0) this.#column = Math.max(0, this.#column - excess);
    return [...gone, first.slice(0, excess)].join('\n');
  }
}

/** A text without the escapes of a terminal, and with only the last frame of whatever it draws again and again. */
export function asOnScreen(text: string): string {
  if (!REDRAWS.test(text)) return text;
  const screen = new Screen();
  let gone = '';
  // In parts, so that a very long row scrolls away, and is not copied again at each of its escapes.
  for (let from = 0; from < text.length; from += ROW_CHARS) gone += screen.write(text.slice(from, from + ROW_CHARS));
  return gone + screen.text;
}
