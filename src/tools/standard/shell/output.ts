import { stripVTControlCharacters } from 'node:util';
import { Screen } from '../../../view/text/screen.js';
import { BinaryFilter } from './binary-filter.js';

const HEAD_CHARS = 8_000;
const TAIL_CHARS = 16_000;
/** This much more is kept at each cut until `redact` has seen it, as a cut could leave half of a secret. */
const MARGIN_CHARS = 4_000;

/** The start and the end of a command's output, as a terminal would show it, in bounded memory. */
export class Output {
  readonly #binary = new BinaryFilter();
  readonly #screen = new Screen();
  /** The start and the end of what has left the screen. */
  #kept = '';
  #omitted = 0;
  /** As it was written, for as long as it stays within `#wholeChars`. */
  #whole: string | undefined = '';
  readonly #wholeChars: number;
  readonly #redact: (text: string) => string;

  constructor(wholeChars = 0, redact = (text: string) => text) {
    this.#redact = redact;
    this.#wholeChars = wholeChars;
  }

  add(text: string, bytes: number): void {
    const { head, tail, omitted } = ends(this.#kept + this.#screen.write(this.#binary.add(text, bytes)), MARGIN_CHARS);
    const fits = this.#whole !== undefined && this.#whole.length + text.length <= this.#wholeChars;
    this.#whole = fits ? this.#whole + text : undefined;
    this.#kept = head + tail;
    this.#omitted += omitted;
  }

  /** With its margin, which the runtime cuts off once it has redacted the text. */
  get latest(): string {
    return this.#all.slice(-(TAIL_CHARS + MARGIN_CHARS)).toWellFormed();
  }

  get text(): string {
    const { head, tail, omitted } = this.#redactedEnds();
    const count = this.#omitted + omitted;
    const gap = count > 0 ? `\n(${count} characters left out. To read them, send the output to a file.)\n` : '';
    return (head + gap + tail).toWellFormed();
  }

  /** With nothing changed or left out, for a program to read. Undefined if there is more than `wholeChars` of it. */
  get whole(): string | undefined {
    return this.#whole;
  }

  #redactedEnds(): ReturnType<typeof ends> {
    const all = this.#all;
    if (this.#omitted === 0) return ends(all.length > HEAD_CHARS + TAIL_CHARS ? this.#redact(all) : all);
    const gapAt = HEAD_CHARS + MARGIN_CHARS;
    const head = this.#redact(all.slice(0, gapAt)).slice(0, -MARGIN_CHARS).slice(0, HEAD_CHARS);
    const tail = this.#redact(all.slice(gapAt)).slice(MARGIN_CHARS).slice(-TAIL_CHARS);
    return { head, tail, omitted: all.length - head.length - tail.length };
  }

  get #all(): string {
    return this.#kept + this.#screen.text + stripVTControlCharacters(this.#binary.held);
  }
}

function ends(text: string, margin = 0) {
  const headChars = HEAD_CHARS + margin;
  const omitted = Math.max(0, text.length - headChars - TAIL_CHARS - margin);
  return { head: text.slice(0, headChars), tail: text.slice(headChars + omitted), omitted };
}
