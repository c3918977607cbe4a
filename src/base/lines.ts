interface Options {
  /** The most that one line may hold. A string's characters count as bytes. */
  readonly limit?: { readonly bytes: number; readonly error: () => Error };
  /** Gets the bytes in order, never past the end of a line. It must keep an unfinished character for its next call. */
  readonly decode?: (bytes: Uint8Array) => string;
}

/** Splits a stream into lines in linear time, and on LF alone: JSON may hold U+2028 unescaped. */
export class LineSplitter {
  readonly #limit: Options['limit'];
  readonly #decode: (bytes: Uint8Array) => string;
  #rest = '';
  #size = 0;

  constructor({ limit, decode = streamDecoder() }: Options = {}) {
    this.#limit = limit;
    this.#decode = decode;
  }

  /** The text after the last line break. */
  get rest(): string {
    return this.#rest;
  }

  /** The lines that this chunk completes, each without its LF. */
  *split(chunk: string | Uint8Array): Generator<string> {
    for (let start = 0; start < chunk.length; ) {
      const found = typeof chunk === 'string' ? chunk.indexOf('\n', start) : chunk.indexOf(10, start);
      const end = found < 0 ? chunk.length : found + 1;
      this.#size += end - start;
      if (this.#limit && this.#size > this.#limit.bytes) throw this.#limit.error();
      const text = typeof chunk === 'string' ? chunk.slice(start, end) : this.#decode(chunk.subarray(start, end));
      if (found < 0) {
        this.#rest += text;
        return;
      }
      const line = this.#rest + text.slice(0, -1);
      this.#rest = '';
      this.#size = 0;
      start = end;
      yield line;
    }
  }
}

function streamDecoder(): (bytes: Uint8Array) => string {
  const decoder = new TextDecoder();
  return (bytes) => decoder.decode(bytes, { stream: true });
}
