import { MeanwhileError } from '../base/errors.js';
import { LineSplitter } from '../base/lines.js';
import type { ExportedText } from './options.js';

/** The most JSON values of one line. Only a header has more than a dozen. */
export const MAX_LINE_VALUES = 100_000;

export function damaged(line: number, problem: string): MeanwhileError {
  return new MeanwhileError('invalid_history', `Line ${line} is not valid: ${problem}. Nothing was imported.`);
}

function tooLong(line: number, maxBytes: number): MeanwhileError {
  const problem = `Line ${line} is over the limit importLineBytes of ${maxBytes}.`;
  return new MeanwhileError(
    'limit_exceeded',
    `${problem} Each line must hold one box, and end in LF or CRLF. Nothing was imported.`,
  );
}

function isChunk(value: unknown): value is string | Uint8Array {
  return typeof value === 'string' || value instanceof Uint8Array;
}

/** The lines of a source, each with its line break if it has one. A string's characters count as bytes. */
export async function* linesOf(source: ExportedText, maxBytes = Infinity): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let line = 1;
  const decode = (bytes?: Uint8Array) => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      throw damaged(line, 'it is not UTF-8 text; save the file as UTF-8');
    }
  };
  // Each line is decoded by itself, so that an error names the line that holds the bad bytes.
  const splitter = new LineSplitter({ decode, limit: { bytes: maxBytes, error: () => tooLong(line, maxBytes) } });
  for await (const chunk of isChunk(source) || !(Symbol.asyncIterator in Object(source)) ? [source] : source) {
    if (!isChunk(chunk)) {
      throw new MeanwhileError(
        'invalid_argument',
        'An import takes what `export` wrote: text, bytes, or a stream of either.',
      );
    }
    for (const text of splitter.split(chunk)) {
      yield `${text}\n`;
      line += 1;
    }
  }
  yield splitter.rest + decode();
}
