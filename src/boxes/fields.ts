const NON_ASCII = /[\u0080-\uffff]/;

/** A lone surrogate counts three bytes, like the replacement character that stands for it in UTF-8. */
function widthOf(codePoint: number): number {
  if (codePoint < 0x80) return 1;
  if (codePoint < 0x800) return 2;
  return codePoint < 0x10000 ? 3 : 4;
}

const encoder = new TextEncoder();

export function utf8Length(text: string): number {
  return NON_ASCII.test(text) ? encoder.encode(text).length : text.length;
}

/** Writes fields back to back, each as `<length in UTF-8 bytes>:<text>`. */
export function encodeFields(fields: readonly string[]): string {
  return fields.map((field) => `${utf8Length(field)}:${field}`).join('');
}

/** The inverse of `encodeFields`, or `undefined` for anything that it would not have written. */
export function decodeFields(text: string): string[] | undefined {
  const ascii = !NON_ASCII.test(text);
  const fields: string[] = [];
  for (let at = 0; at < text.length; ) {
    const colon = text.indexOf(':', at);
    const digits = text.slice(at, colon);
    if (colon < 0 || !/^(?:0|[1-9]\d*)$/.test(digits)) return undefined;
    const end = ascii ? colon + 1 + Number(digits) : skipBytes(text, colon + 1, Number(digits));
    if (end > text.length) return undefined;
    fields.push(text.slice(colon + 1, end));
    at = end;
  }
  return fields;
}

/** Counts in place, because a round trip through bytes would replace lone surrogates. */
function skipBytes(text: string, from: number, bytes: number): number {
  let at = from;
  let left = bytes;
  while (left > 0 && at < text.length) {
    const width = widthOf(text.codePointAt(at) ?? 0);
    left -= width;
    at += width === 4 ? 2 : 1;
  }
  return left === 0 ? at : Number.POSITIVE_INFINITY;
}
