import type { FileContext } from '../../file-versions.js';
import { LineMatcher } from './line-matcher.js';

const MATCHED_CHARS = 10_000;
const REPORTED_CHARS = 500;
const REPORTED_LINES = 10;
/** After this much silence, text with no line end is tried as it stands. A prompt for input has no line end. */
const SILENCE_MS = 500;
const FIRST_PAUSE_MS = 1_000;
const LONGEST_PAUSE_MS = 60_000;
const NOT_SHOWN = '(A line that is not finished yet.)';

type Context = Pick<FileContext, 'notify' | 'progress' | 'redact'>;

/** Wakes the model for lines that match. While matches keep coming it gathers them, for longer each time. */
export class Watch {
  readonly #context: Context;
  readonly #hidesUnfinishedLine: boolean;
  #matcher: LineMatcher | undefined;
  #unfinished = '';
  #earlyCheck = Promise.resolve();
  #gathered: string[] = [];
  #count = 0;
  #silence: NodeJS.Timeout | undefined;
  #pause: NodeJS.Timeout | undefined;

  constructor(pattern: string, context: Context, hidesUnfinishedLine = false) {
    this.#hidesUnfinishedLine = hidesUnfinishedLine;
    this.#matcher = new LineMatcher(pattern);
    this.#context = context;
  }

  /** Wait for it before adding more, so that a fast command cannot pile up text. */
  async add(text: string): Promise<void> {
    clearTimeout(this.#silence);
    await this.#earlyCheck;
    const lines = (this.#unfinished + text).split(/\r\n?|\n/).map((line) => line.slice(0, MATCHED_CHARS));
    this.#unfinished = lines.pop() ?? '';
    await this.#check(lines);
    if (!this.#unfinished) return;
    this.#silence = setTimeout(() => {
      // Unless it matches already, it is kept: a test runner prints a name, and the verdict only later.
      this.#earlyCheck = this.#check([this.#unfinished], this.#hidesUnfinishedLine).then((matched) => {
        if (matched) this.#unfinished = '';
      });
    }, SILENCE_MS);
  }

  async close(): Promise<void> {
    clearTimeout(this.#silence);
    await this.#earlyCheck;
    clearTimeout(this.#pause);
    // The result is about to wake the model, but may leave these lines out.
    if (this.#count > 0) this.#context.progress(this.#takeReport());
    await this.#matcher?.close();
  }

  /** Resolves with whether any line matched. */
  async #check(lines: readonly string[], hides = false): Promise<boolean> {
    const matcher = this.#matcher;
    if (!matcher) return false;
    try {
      const matches = await matcher.filter(lines);
      this.#count += matches.length;
      this.#gathered = [...this.#gathered, ...matches.map((line) => (hides ? NOT_SHOWN : line))].slice(-REPORTED_LINES);
      if (!this.#pause) this.#wake(FIRST_PAUSE_MS);
      return matches.length > 0;
    } catch {
      this.#matcher = undefined;
      this.#context.notify('The pattern took too long to match and is no longer watched. The command goes on.');
      await matcher.close();
      return false;
    }
  }

  #wake(pauseMs: number): void {
    this.#pause = undefined;
    if (this.#count === 0) return;
    this.#context.notify(this.#takeReport());
    this.#pause = setTimeout(() => this.#wake(Math.min(pauseMs * 2, LONGEST_PAUSE_MS)), pauseMs);
  }

  #takeReport(): string {
    // A cut could leave half of a secret, so `redact` sees each line before it.
    const lines = this.#gathered
      .splice(0)
      .map((line) => (this.#context.redact?.(line) ?? line).slice(0, REPORTED_CHARS));
    const heading = this.#count > lines.length ? `${this.#count} lines matched. The last ones:` : 'Matched:';
    this.#count = 0;
    return [heading, ...lines].join('\n');
  }
}
