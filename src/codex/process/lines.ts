import { CodexError } from '../errors.js';

const MAX_LINE_BYTES = 256 << 20;

/** Splits bytes into lines in linear time, and on LF alone: Codex writes U+2028 unescaped inside its JSON. */
export function lineSplitter(onLine: (line: string) => void, maxBytes = MAX_LINE_BYTES): (chunk: Buffer) => void {
  let parts: Buffer[] = [];
  let size = 0;
  const keep = (part: Buffer) => {
    size += part.length;
    if (size > maxBytes) {
      throw new CodexError('codex_protocol', `Codex wrote a line longer than the limit of ${maxBytes} bytes.`);
    }
    parts.push(part);
  };
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      keep(chunk.subarray(start, end));
      const line = Buffer.concat(parts, size).toString();
      parts = [];
      size = 0;
      start = end + 1;
      onLine(line);
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  };
}
