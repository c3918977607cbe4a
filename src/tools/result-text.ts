import { isUtf8 } from 'node:buffer';
import { types } from 'node:util';
import { hasCode, MeanwhileError, messageOf } from '../base/errors.js';
import { JsonText } from '../base/json-text.js';

// `JSON.stringify` writes `{}` for a Map, an Error, a Response and much else. Here each gives its contents, or a note that
// says what it was. The shape of a result never makes its call fail.

/** Stands in for a value that has yet to be read. */
type Later = (source: object) => unknown;

/** A result as it is stored. `json` says that the text is JSON, or is empty for `undefined`. Without it, the result was a string. */
export interface Written {
  readonly text: string;
  readonly json?: true;
}

/** An error's message, with that of every cause and inner error that it carries. */
export function reasonsOf(error: unknown): string {
  const found = new Set<unknown>([error]);
  const reasons: string[] = [];
  for (const item of found) {
    const reason = reasonOf(item);
    if (!reasons.some((earlier) => earlier.includes(reason))) reasons.push(reason);
    if (!isError(item) || found.size > 20) continue;
    for (const inner of [item.cause, item instanceof AggregateError ? item.errors : []].flat())
      if (inner != null) found.add(inner);
  }
  return reasons.join('\nCaused by: ');
}

/** Any value as text, without waiting for anything in it. */
export function textOf(value: unknown): string {
  return write(value, () => '(not read)').text;
}

/** A result as text. Throws if it holds something that must be awaited. */
export function writeResult(value: unknown): Written {
  return write(value, () => {
    throw new MeanwhileError('invalid_argument', 'The result holds a promise or a stream. Read it first.');
  });
}

/** A result as text, with every promise, response, stream and generator in it read to its end. */
export async function readResult(value: unknown, maxChars: number, signal?: AbortSignal): Promise<Written> {
  const read = new Map<object, unknown>();
  const budget = new ReadBudget(maxChars, signal);
  const orNote = (error: unknown) => {
    // The limit and an abort end the whole read.
    budget.spend(0);
    return unreadable(error);
  };
  // A getter can give a new promise each time, so the passes are bounded.
  for (let pass = 0; ; pass += 1) {
    const unread = new Set<object>();
    const written = write(value, (source) =>
      read.has(source) ? read.get(source) : unread.add(source) && '(not read)',
    );
    if (unread.size === 0 || pass === 20) return written;
    const reading = [...unread].map(async (source) => {
      const contents = contentsOf(source, budget);
      // A generator or a stream that is the whole result does the tool's work, so its failure is the call's.
      read.set(source, await (source === value ? contents : contents.catch(orNote)));
    });
    await Promise.all(reading);
  }
}

function write(value: unknown, later: Later): Written {
  if (value instanceof JsonText) return { text: value.text, json: true };
  try {
    const top = plainOf(value, later);
    if (typeof top === 'string') return { text: top };
    /** The objects that are being written, outermost first, each with what was written in its place. */
    const open: { original: unknown; written: unknown }[] = [];
    const text = JSON.stringify(value, function (this: Record<string, unknown>, key, converted: unknown) {
      const original = this[key];
      // A field that is a method is no data.
      if (typeof original === 'function' && !Array.isArray(this)) return undefined;
      if (typeof original !== 'object' || original === null) return plainOf(converted, later);
      while (open.length > 0 && open.at(-1)?.written !== this) open.pop();
      if (open.some((outer) => outer.original === original)) return '(circular)';
      const written = plainOf(original instanceof Uint8Array ? original : converted, later);
      open.push({ original, written });
      return written;
    });
    return { text: text ?? '', json: true };
  } catch (error) {
    if (hasCode(error, 'invalid_argument')) throw error;
    return { text: `The tool ran, but its result cannot be read: ${messageOf(error)}` };
  }
}

/** One level of a value, in a form that JSON can hold. */
function plainOf(value: unknown, later: Later): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : `${value}`;
  if (typeof value === 'symbol' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
  if (typeof value === 'function') return '(a function)';
  if (typeof value !== 'object' || value === null || Array.isArray(value) || types.isBoxedPrimitive(value))
    return value;
  if (value instanceof Uint8Array || types.isArrayBuffer(value)) return textOfBytes(Buffer.from(value as ArrayBuffer));
  if ('toJSON' in value && typeof value.toJSON === 'function') return value;
  if (isError(value)) return { error: reasonsOf(value) };
  if (types.isRegExp(value)) return String(value);
  if (types.isMap(value) || value instanceof Headers || value instanceof URLSearchParams) return fieldsOf([...value]);
  if (types.isSet(value) || types.isTypedArray(value)) return [...(value as Iterable<unknown>)];
  if (isSource(value)) return plainOf(later(value), later);
  const names = Object.keys(value);
  const prototype: object | null = Object.getPrototypeOf(value);
  if (names.length > 0 || prototype === null || prototype === Object.prototype) return readFields(value, names);
  const getters = Object.entries(Object.getOwnPropertyDescriptors(prototype)).flatMap(([name, { get }]) =>
    get && name !== '__proto__' ? name : [],
  );
  if (getters.length > 0) return readFields(value, getters);
  return `(${value.constructor?.name || 'an object'}, whose contents cannot be read)`;
}

function readFields(value: object, names: readonly string[]): unknown {
  const fields = names.map((name): [string, unknown] => {
    try {
      return [name, Reflect.get(value, name)];
    } catch (error) {
      return [name, unreadable(error)];
    }
  });
  const hasNoData = fields.length > 0 && fields.every(([, field]) => typeof field === 'function');
  return hasNoData ? `(an object with only the methods ${names.join(', ')})` : Object.fromEntries(fields);
}

function unreadable(error: unknown): string {
  return `(cannot be read: ${messageOf(error)})`;
}

/** An object if the keys allow it, and otherwise the pairs. */
function fieldsOf(pairs: [unknown, unknown][]): unknown {
  const names = new Set(pairs.map(([key]) => key).filter((key) => typeof key === 'string'));
  return names.size === pairs.length ? Object.fromEntries(pairs) : pairs;
}

function textOfBytes(bytes: Buffer): string {
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : `(${bytes.length} bytes of binary data)`;
}

function isSource(value: object): boolean {
  const iterable = Symbol.asyncIterator in value || (Symbol.iterator in value && Object.keys(value).length === 0);
  return iterable || types.isPromise(value) || value instanceof Response || value instanceof Blob;
}

async function contentsOf(source: object, budget: ReadBudget): Promise<unknown> {
  if (types.isPromise(source)) return source;
  if (source instanceof Blob) return contentsOf(source.stream(), budget);
  if (source instanceof Response) {
    return { status: source.status, body: source.bodyUsed ? '(already read)' : source.body };
  }
  const items: unknown[] = [];
  for await (const item of source as AsyncIterable<unknown>) {
    budget.spend(item instanceof Uint8Array || typeof item === 'string' ? item.length : 0);
    items.push(item);
  }
  return items.length > 0 && items.every((item) => item instanceof Uint8Array) ? Buffer.concat(items) : items;
}

export class TooLong extends Error {}

/** Ends the reading of a source that has no end, or whose call has been aborted. */
class ReadBudget {
  readonly #limit: number;
  readonly #signal: AbortSignal | undefined;
  #spent = 0;

  constructor(limit: number, signal: AbortSignal | undefined) {
    this.#limit = limit;
    this.#signal = signal;
  }

  /** Each item also costs a little, so that endless empty ones end too. */
  spend(size: number): void {
    this.#signal?.throwIfAborted();
    this.#spent += size + 4;
    if (this.#spent > this.#limit)
      throw new TooLong(
        `The tool ran, but its result was dropped: it went over the limit resultChars of ${this.#limit}.`,
      );
  }
}

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

function reasonOf(error: unknown): string {
  if (!isError(error)) return textOf(error) || String(error);
  const message = messageOf(error);
  const { code } = error as { code?: unknown };
  return typeof code === 'string' && /^E[A-Z_]+$/.test(code) && !message.includes(code)
    ? `${message} (${code})`
    : message;
}
