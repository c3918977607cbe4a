import { Screen } from '../../../view/text/screen.js';

const SILENCE_MS = 500;
/** A line that has ended is less likely to be a prompt. */
const AFTER_LINE_MS = 2_000;
const LONGEST_SILENCE_MS = 60_000;
const ROWS = 12;
const PROMPT_CHARS = 1_000;
/** A menu, or a request on a line of its own. */
const ASKS = /\?(\s|$)|\b(press|select|choose|enter|type)\b|:\s*$|\by(es)?\/no?\b/i;

/**
 * Finds when a command has fallen silent at a prompt, which its output alone must tell. Each prompt is reported once. While
 * nobody types, each report doubles the silence that the next one needs, so a slow progress line causes only a few.
 */
export class Prompts {
  readonly #report: (prompt: string) => void;
  readonly #redact: (text: string) => string;
  /** The output since the last input. */
  #screen = new Screen();
  #reports = 0;
  #silence: NodeJS.Timeout | undefined;

  constructor(report: (prompt: string) => void, redact = (text: string) => text) {
    this.#report = report;
    this.#redact = redact;
  }

  /** Returns whether the text has changed what is shown. Otherwise it does not break the silence. */
  add(text: string): boolean {
    const before = this.#screen.text;
    if (this.#screen.write(text) === '' && this.#screen.text === before) return false;
    this.close();
    const isInLine = this.#screen.text.split('\n').at(-1)?.trim() !== '';
    const ms = Math.min((isInLine ? SILENCE_MS : AFTER_LINE_MS) * 2 ** this.#reports, LONGEST_SILENCE_MS);
    this.#silence = setTimeout(() => this.#check(isInLine), ms);
    return true;
  }

  typed(): void {
    this.close();
    this.#screen = new Screen();
    this.#reports = 0;
  }

  close(): void {
    clearTimeout(this.#silence);
  }

  #check(isInLine: boolean): void {
    const rows = this.#redact(this.#screen.text).trim().split('\n').slice(-ROWS);
    const prompt = rows.join('\n').slice(-PROMPT_CHARS).toWellFormed();
    if (!isInLine && !ASKS.test(prompt)) return;
    this.#reports += 1;
    this.#report(prompt);
  }
}
