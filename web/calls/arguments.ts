import { isJsonObject, withLargeIntegersQuoted } from '../../src/base/json-text.js';
import { shortened } from '../../src/base/shortened.js';
import { revealHidden } from '../../src/view/index.js';

const GIST_CHARS = 120;
/** A longer value says little at a glance, and pushes the others out. */
const GIST_VALUE_CHARS = 40;
/** A line break that is not CRLF, or a CRLF after a backslash, which a shell does not take for a continued line. */
const NOT_PLAIN_CRLF = /(?<!\r)\n|\\\r/;

export interface Field {
  readonly name: string;
  readonly value: string;
  /** Whether each line break in `value` stands for CRLF. */
  readonly crlf?: true;
}

/** A call's arguments, with strings unquoted and nothing hidden. What is not a JSON object stays as it is. */
export function fieldsOf(json: string, layOut = (text: string) => text): Field[] {
  return entriesOf(json).map(([key, text]) => {
    const name = revealHidden(key);
    const value = layOut(text);
    return value.includes('\r\n') && !NOT_PLAIN_CRLF.test(value)
      ? { name, value: revealHidden(value.replaceAll('\r\n', '\n')), crlf: true }
      : { name, value: revealHidden(value) };
  });
}

/** A call's arguments at a glance. The first one tends to say what the call is about, so it needs no name. */
export function gist(json: string): string {
  const [first, ...others] = entriesOf(json);
  const short = others.filter(([, value]) => value.length <= GIST_VALUE_CHARS && !value.includes('\n'));
  const text = [first?.[1] ?? '', ...short.map(([name, value]) => `${name}: ${value}`)].join(' · ');
  return revealHidden(shortened(text, GIST_CHARS).replace(/\r?\n/g, ' ↵ '));
}

function entriesOf(json: string): [name: string, value: string][] {
  try {
    const input: unknown = JSON.parse(withLargeIntegersQuoted(json));
    if (!isJsonObject(input)) return [['', json]];
    return Object.entries(input).map(([name, value]) => [
      name,
      typeof value === 'string' ? value : JSON.stringify(value),
    ]);
  } catch {
    return [['', json]];
  }
}
