import { stripVTControlCharacters } from 'node:util';
import { BinaryFilter } from './binary-filter.js';
import { Screen } from './screen.js';

const HEAD_CHARS = 8_000;
const TAIL_CHARS = 16_000;

/** The start and the end of a command's output, as a terminal would show it, in bounded memory. */
export class Output {
  readonly #binary = new BinaryFilter();
  readonly #screen = new Screen();
  /** The start and the end of what has left the screen. */
  #kept = '';
  #omitted = 0;

  add(text: string, bytes: number): void {
    const { head, tail, omitted } = ends(this.#kept + this.#screen.write(this.#binary.add(text, bytes)));
    this.#kept = head + tail;
    this.#omitted += omitted;
  }

  get latest(): string {
    return this.#all.slice(-TAIL_CHARS).toWellFormed();
  }

  get text(): string {
    const { head, tail, omitted } = ends(this.#all);
    const count = this.#omitted + omitted;
    const gap = count > 0 ? `\n(${count} characters left out. To read them, send the output to a file.)\n` : '';
    return (head + gap + tail).toWellFormed();
  }

  get #all(): string {
    return this.#kept + this.#screen.text + stripVTControlCharacters(this.#binary.held);
  }
}

function ends(text: string) {
  const omitted = Math.max(0, text.length - HEAD_CHARS - TAIL_CHARS);
  return { head: text.slice(0, HEAD_CHARS), tail: text.slice(HEAD_CHARS + omitted), omitted };
}
