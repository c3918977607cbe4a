/** What `JSON.parse` forgets about a JSON text. */
export interface JsonFacts {
  /** The deepest nesting of arrays and objects. */
  readonly depth: number;
  readonly hasLoneSurrogate: boolean;
  /** The first number that JavaScript would turn into another integer, or into infinity. */
  readonly inexactNumber: string | undefined;
  /** The exact text of each member of the outermost object by its name, or of the outermost array by its index. */
  readonly members: ReadonlyMap<string, string>;
}

/** Reads a text that `JSON.parse` has accepted, in one pass and without recursion. */
export function inspectJson(text: string): JsonFacts {
  const members = new Map<string, string>();
  const token = /["[\]{},:]|-?\d[\d.eE+-]*/g;
  let level = 0;
  let depth = 0;
  let hasLoneSurrogate = false;
  let inexactNumber: string | undefined;
  let lastString = '';
  let index: number | undefined;
  let member: { name: string; start: number } | undefined;

  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [found] = match;
    if (member && level === 1 && (found === ',' || found === '}' || found === ']')) {
      const value = text.slice(member.start, match.index).trim();
      if (value) members.set(member.name, value);
      member = undefined;
    }
    if (level === 0 && found === '[') index = 0;
    if (index !== undefined && (level === 0 || (level === 1 && found === ','))) {
      member = { name: `${index++}`, start: token.lastIndex };
    }
    if (found === '"') {
      token.lastIndex = endOfString(text, match.index);
      lastString = JSON.parse(text.slice(match.index, token.lastIndex)) as string;
      hasLoneSurrogate ||= !lastString.isWellFormed();
    } else if (found === '{' || found === '[') {
      level += 1;
      depth = Math.max(depth, level);
    } else if (found === '}' || found === ']') {
      level -= 1;
    } else if (found === ':') {
      if (level === 1) member = { name: lastString, start: token.lastIndex };
    } else if (found !== ',' && !isExact(found)) {
      inexactNumber ??= found;
    }
  }
  return { depth, hasLoneSurrogate, inexactNumber, members };
}

function endOfString(text: string, start: number): number {
  let at = start + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at + 1;
}

/**
 * Fractions and powers of ten are approximate by nature; digits written out in full are meant exactly. They must also
 * print as they were written: a number holds 2 ** 60 exactly, but prints it with other last digits.
 */
function isExact(literal: string): boolean {
  const value = Number(literal);
  if (!Number.isFinite(value)) return false;
  const digits = /^(-?\d+)(?:\.0+)?$/.exec(literal)?.[1];
  if (digits === undefined || Number.isSafeInteger(value)) return true;
  return String(value) === digits && BigInt(value) === BigInt(digits);
}

/** Turns each integer that JavaScript would print with other digits into a string. The text must be valid JSON. */
export function withLargeIntegersQuoted(text: string): string {
  if (!/\d{16}/.test(text)) return text;
  const token = /"|-?\d[\d.eE+-]*/g;
  let quoted = '';
  let copied = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [found] = match;
    if (found === '"') token.lastIndex = endOfString(text, match.index);
    if (!/^-?\d{16,}$/.test(found) || String(Number(found)) === found) continue;
    quoted += `${text.slice(copied, match.index)}"${found}"`;
    copied = token.lastIndex;
  }
  return quoted + text.slice(copied);
}

/** A result that is JSON already. It is stored with the digits that it has, which parsing could round. */
export class JsonText {
  readonly text: string;

  /** `json` must be valid. Its spaces and escapes are written as `JSON.stringify` would write them. */
  constructor(json: string) {
    const token = /"|\s+/g;
    let text = '';
    let copied = 0;
    for (let match = token.exec(json); match; match = token.exec(json)) {
      text += json.slice(copied, match.index);
      if (match[0] === '"') {
        token.lastIndex = endOfString(json, match.index);
        text += JSON.stringify(JSON.parse(json.slice(match.index, token.lastIndex)));
      }
      copied = token.lastIndex;
    }
    this.text = text + json.slice(copied);
  }
}

/** Whether a parsed value holds a number too large to be sure of its last digits. */
export function hasUnsafeNumber(value: unknown): boolean {
  const values = [value];
  for (const each of values) {
    if (typeof each === 'number' && Math.abs(each) > Number.MAX_SAFE_INTEGER) return true;
    if (typeof each === 'object' && each !== null) for (const inner of Object.values(each)) values.push(inner);
  }
  return false;
}

/** A replacer for `JSON.stringify`, with which equal values give the same text. */
export function withSortedKeys(_name: string, value: unknown): unknown {
  return isJsonObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** The same for two texts of equal values, in any order of keys. A text that is not JSON stays as it is. */
export function canonicalJson(text: string): string {
  try {
    return JSON.stringify(JSON.parse(text), withSortedKeys);
  } catch {
    return text;
  }
}

export function isJsonObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The JSON inside a JSON string that holds an object or an array, as models sometimes write them. Any other text is returned as it is. */
export function unquoted(text: string): string {
  try {
    const inner: unknown = text.startsWith('"') && JSON.parse(text);
    return typeof inner === 'string' && /^\s*[[{]/.test(inner) && JSON.parse(inner) ? inner : text;
  } catch {
    return text;
  }
}

/**
 * Whether a text would parse into more than about `limit` values. A value takes many times its length in memory, so this
 * is asked before parsing. The text need not be valid.
 */
export function hasMoreValues(text: string, limit: number): boolean {
  if (text.length < limit) return false;
  const token = /["[{,]/g;
  let count = 0;
  for (let match = token.exec(text); match; match = token.exec(text)) {
    if (match[0] === '"') token.lastIndex = endOfString(text, match.index);
    else count += 1;
    if (count > limit) return true;
  }
  return false;
}

/** A JSON text with each string, be it a name or a value, replaced. All else keeps its exact form. */
export function mapJsonStrings(text: string, replace: (value: string) => string): string {
  let mapped = '';
  let done = 0;
  for (let start = text.indexOf('"'); start >= 0; start = text.indexOf('"', done)) {
    const end = endOfString(text, start);
    mapped += text.slice(done, start) + JSON.stringify(replace(JSON.parse(text.slice(start, end)) as string));
    done = end;
  }
  return mapped + text.slice(done);
}
