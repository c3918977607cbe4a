import { digestOf } from './disk.js';

const MAX_CHARS = 10_000_000;
const KEPT_MS = 5 * 60_000;

/** Keeps the text of the PDF that was read last for a while, since the model reads a long one in many parts. */
export class LastPdf {
  #kept: { readonly digest: string; readonly text: string; readonly expiry: NodeJS.Timeout } | undefined;

  async textOf(bytes: Buffer, signal: AbortSignal): Promise<string> {
    const digest = digestOf(bytes);
    if (this.#kept?.digest === digest) {
      this.#kept.expiry.refresh();
      return this.#kept.text;
    }
    const { pdfText } = await import('../files/pdf.js');
    const limit = `the limit of ${MAX_CHARS} characters`;
    const text = await pdfText(bytes, { subject: 'It', maxChars: MAX_CHARS, limit, signal });
    clearTimeout(this.#kept?.expiry);
    const expiry = setTimeout(() => {
      this.#kept = undefined;
    }, KEPT_MS);
    this.#kept = { digest, text, expiry: expiry.unref() };
    return text;
  }
}
