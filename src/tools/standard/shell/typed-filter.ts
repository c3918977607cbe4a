import { Screen } from '../../../view/text/screen.js';

export const TYPED = '[typed by the user]';

/** A shorter answer, such as `y`, is hidden only as the terminal's echo, since it is also a part of other words. */
const SHORTEST_SECRET = 4;
/** A line editor shows only a part of a long line, or breaks it. So each piece of such a text is hidden too. */
const LONG_SECRET = 40;
const PIECE = 12;
const QUIET_MS = 150;
const LONGEST_HOLD_MS = 1_000;
const MOST_HELD_CHARS = 200_000;

/** Keeps what the user types out of a command's output: the terminal's echo, and wherever the program repeats it. */
export class TypedFilter {
  readonly #pass: (text: string) => unknown;
  /** The longest first, so that one that holds another is hidden whole. */
  #secrets: string[] = [];
  readonly #pieces = new Set<string>();
  /** The lines whose echo is yet to come. */
  #unechoed: string[] = [];
  #held = '';
  #heldSince = 0;
  #quiet: NodeJS.Timeout | undefined;

  constructor(pass: (text: string) => unknown) {
    this.#pass = pass;
  }

  typed(keys: string): void {
    const lines = keys.split(/\p{Cc}/u).flatMap((line) => line.trim() || []);
    this.#unechoed.push(...lines);
    const secrets = new Set([...this.#secrets, ...lines.filter((line) => line.length >= SHORTEST_SECRET)]);
    this.#secrets = [...secrets].sort((a, b) => b.length - a.length);
    for (const line of lines.filter(({ length }) => length >= LONG_SECRET)) {
      for (let at = 0; at + PIECE <= line.length; at += 1) this.#pieces.add(line.slice(at, at + PIECE));
    }
  }

  add(text: string): unknown {
    clearTimeout(this.#quiet);
    if (!this.#held) this.#heldSince = Date.now();
    this.#held += text;
    const awaitsEcho =
      this.#unechoed.length > 0 &&
      Date.now() - this.#heldSince < LONGEST_HOLD_MS &&
      this.#held.length < MOST_HELD_CHARS;
    const passed = awaitsEcho ? undefined : this.#release(true);
    if (this.#held) this.#quiet = setTimeout(() => this.flush(), QUIET_MS);
    return passed;
  }

  flush(): unknown {
    clearTimeout(this.#quiet);
    return this.#release(false);
  }

  /** If more may follow, an end that could be the start of a secret stays held. */
  #release(mayGoOn: boolean): unknown {
    if (!this.#held) return undefined;
    const text = this.#secrets.reduce((all, secret) => all.replaceAll(secret, TYPED), this.#withoutEcho(this.#held));
    const end = text.length - (mayGoOn ? Math.max(0, ...this.#secrets.map((secret) => overlap(text, secret))) : 0);
    this.#held = text.slice(end);
    return end > 0 ? this.#pass(this.#withoutPieces(text.slice(0, end))) : undefined;
  }

  #withoutPieces(text: string): string {
    if (this.#pieces.size === 0) return text;
    let kept = '';
    let hiddenTo = 0;
    for (let at = 0; at + PIECE <= text.length; at += 1) {
      if (!this.#pieces.has(text.slice(at, at + PIECE))) continue;
      if (at >= hiddenTo) kept += text.slice(hiddenTo, at) + TYPED;
      hiddenTo = at + PIECE;
    }
    return (kept + text.slice(hiddenTo)).toWellFormed();
  }

  #withoutEcho(text: string): string {
    const lines = this.#unechoed.splice(0);
    if (lines.length === 0) return text;
    // A program that edits its own input draws the line again after each key. Only the last drawing is kept.
    const screen = new Screen();
    const rows = (screen.write(text) + screen.text).split('\n');
    let isEchoed = false;
    for (const line of lines) {
      const isEcho = (row: string) => row.trimEnd().endsWith(line) && !/\w$/.test(row.trimEnd().slice(0, -line.length));
      const at = rows.findIndex((row) => (line.length >= SHORTEST_SECRET ? row.includes(line) : isEcho(row)));
      const row = rows[at];
      if (row === undefined) continue;
      isEchoed = true;
      if (line.length < SHORTEST_SECRET) rows[at] = row.trimEnd().slice(0, -line.length) + TYPED;
    }
    return isEchoed ? rows.join('\n') : text;
  }
}

/** How many characters at the end of `text` are the start of `secret`. */
function overlap(text: string, secret: string): number {
  for (let length = Math.min(secret.length - 1, text.length); length > 0; length -= 1) {
    if (text.endsWith(secret.slice(0, length))) return length;
  }
  return 0;
}
