import { stripVTControlCharacters } from 'node:util';

const HEAD_CHARS = 8_000;
const TAIL_CHARS = 16_000;
const LATEST_CHARS = 2_000;

/** The start and the end of a command's output, in bounded memory. */
export class Output {
  #head = '';
  #tail = '';
  #length = 0;

  add(text: string): void {
    const room = HEAD_CHARS - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail = (this.#tail + text.slice(room)).slice(-TAIL_CHARS);
    this.#length += text.length;
  }

  get latest(): string {
    return stripVTControlCharacters((this.#head + this.#tail).slice(-LATEST_CHARS)).toWellFormed();
  }

  get text(): string {
    const omitted = this.#length - this.#head.length - this.#tail.length;
    const gap = omitted > 0 ? `\n(${omitted} characters left out. To read them, send the output to a file.)\n` : '';
    return stripVTControlCharacters(this.#head + gap + this.#tail).toWellFormed();
  }
}
