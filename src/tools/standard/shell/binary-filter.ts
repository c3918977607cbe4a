/** Controls that no text holds. NUL is not among them, because it separates names, as from `find -print0`. */
const CONTROLS = '\\x01-\\x06\\x0e-\\x1a\\x1c-\\x1f';
const ODD = `${CONTROLS}\\0\\uFFFD`;
const ANY_ODD = new RegExp(`[${ODD}]`);
const ANY_CONTROL = new RegExp(`[${CONTROLS}\\0]`);
const DENSE = new RegExp(`(?:(?:[${CONTROLS}\\uFFFD]|\\0(?=\\0))(?:[^${ODD}]|\\0(?!\\0)){0,8}){8}`);
/** This much clean text ends a stretch of binary data. */
const CLEAN_CHARS = 2_000;

/** Puts one line in place of each stretch of binary data in a command's output, and keeps the text around it. */
export class BinaryFilter {
  /** The open stretch: its size, and the clean text at its end, which may turn out to be no part of it. */
  #stretch: { bytes: number; clean: string } | undefined;

  /** What to show for the open stretch if the output ends here. */
  get held(): string {
    return this.#describe(this.#stretch?.clean.endsWith('\n') ?? false);
  }

  /** Takes text that was decoded from so many bytes, and returns what is now certain. */
  add(text: string, bytes: number): string {
    let before = '';
    if (!this.#stretch) {
      // Text in another encoding has bytes that are not UTF-8, but no controls.
      if (!ANY_CONTROL.test(text) || !DENSE.test(text)) return text;
      before = text.slice(0, text.lastIndexOf('\n', text.search(ANY_ODD)) + 1);
      this.#stretch = { bytes: -Buffer.byteLength(before), clean: '' };
    }
    this.#stretch.bytes += bytes;
    this.#stretch.clean = (this.#stretch.clean + text).split(ANY_ODD).at(-1) ?? '';
    if (this.#stretch.clean.length < CLEAN_CHARS) return before;
    const ended = this.#describe(true);
    this.#stretch = undefined;
    return before + ended;
  }

  #describe(withText: boolean): string {
    if (!this.#stretch) return '';
    const text = withText ? this.#stretch.clean : '';
    return `(${this.#stretch.bytes - Buffer.byteLength(text)} bytes of binary data left out.)\n${text}`;
  }
}
