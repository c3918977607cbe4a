// The server checks arguments. These are the checks that it cannot make, because the fault would be lost on the way.
import { MeanwhileError, messageOf } from '../base/errors.js';
import { isJsonObject } from '../base/json-text.js';
import type { Attachment } from '../boxes/attachment.js';
import { parseCallId, type ToolCallId } from '../boxes/call-id.js';

const BASE64_PIECE = 3 * 2 ** 12;

export function invalid(what: string, problem: string): MeanwhileError {
  return new MeanwhileError('invalid_argument', `Invalid ${what}: ${problem}.`);
}

export function checkOptions<T extends object>(options: T, ...names: (keyof T & string)[]): T {
  if (!isJsonObject(options)) throw invalid('options', 'expected an object');
  const unknown = Object.keys(options).find((name) => !(names as string[]).includes(name));
  if (unknown !== undefined) throw invalid('options', `there is no option ${JSON.stringify(unknown)}`);
  return options;
}

export function checkCounts(counts: Record<string, number | undefined>): void {
  for (const [name, count = 0] of Object.entries(counts)) {
    if (!Number.isSafeInteger(count) || count < 0) throw invalid(name, 'expected a whole number from 0');
  }
}

export function checkSignal(signal: AbortSignal | undefined): AbortSignal | undefined {
  if (signal === undefined || signal instanceof AbortSignal) return signal;
  throw invalid('signal', 'expected an AbortSignal');
}

export function pathOf(id: string): string {
  return `conversations/${segmentOf('conversation ID', id)}`;
}

/** An ID as a part of a path. */
export function segmentOf(what: string, id: string): string {
  // With these, the URL would name another route, or could not be written.
  if (typeof id !== 'string' || /^\.{0,2}$|\p{Cs}/u.test(id)) {
    throw invalid(what, 'expected 1 to 255 characters, other than . and ..');
  }
  return encodeURIComponent(id);
}

/** The path of `action` on a call, under that of its conversation. */
export function callPath(callId: ToolCallId, action: string): string {
  if (typeof callId !== 'string') throw invalid('call ID', 'expected a string');
  const parts = parseCallId(callId);
  if (!parts) throw new MeanwhileError('not_found', `This conversation has no call ${JSON.stringify(callId)}.`);
  return `calls/${parts.sequence}/${action}?session=${parts.session}`;
}

/** Refuses what `JSON.stringify` would silently turn into something else, such as a Date, a Map or NaN. */
export function exactJson(value: unknown, { honoursToJson = false } = {}): string | undefined {
  try {
    return JSON.stringify(value, function (this: Record<string, unknown>, name, written: unknown) {
      // As the library writes it in a result.
      if (honoursToJson && typeof written === 'bigint')
        return Number.isSafeInteger(Number(written)) ? Number(written) : `${written}`;
      const given = honoursToJson ? written : this[name];
      const isExact =
        typeof given === 'object'
          ? given === null || Array.isArray(given) || (given === written && isPlain(given))
          : Number.isFinite(given) ||
            ['string', 'boolean'].includes(typeof given) ||
            (given === undefined && !Array.isArray(this));
      if (!isExact) throw new Error(`${name || 'it'} is not JSON`);
      return written;
    });
  } catch (cause) {
    throw invalid('argument', messageOf(cause));
  }
}

/** The body that ends a call. A result is sent as a value and not as its text, so that a script gets an object as an object. */
export function outcomeBody(outcome: { readonly result?: unknown; readonly error?: unknown }) {
  if (Object.keys(checkOptions(outcome, 'result', 'error')).length !== 1)
    throw invalid('outcome', 'expected either result or error');
  if (!('result' in outcome)) return { error: messageOf(outcome.error) };
  return { result: JSON.parse(exactJson(outcome.result, { honoursToJson: true }) ?? '""') as unknown };
}

/** The `context` of a filter, as JSON. That would leave out an `undefined` tenant, which would then match every tenant. */
export function contextToMatch(context: object | undefined): string | undefined {
  if (Object.values(context ?? {}).includes(undefined))
    throw invalid('options', 'a field of the context to match is undefined');
  return exactJson(context);
}

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function filesOf(attachments: readonly Attachment[] = []) {
  if (!Array.isArray(attachments)) throw invalid('attachments', 'expected an array');
  return attachments.map((attachment: Attachment) => {
    const { name, data } = attachment ?? {};
    if (typeof data === 'string') return { name, text: data };
    if (!(data instanceof Uint8Array)) throw invalid('attachment', 'its data must be a string or a Uint8Array');
    let base64 = '';
    for (let at = 0; at < data.length; at += BASE64_PIECE)
      base64 += btoa(String.fromCharCode(...data.subarray(at, at + BASE64_PIECE)));
    return { name, base64 };
  });
}

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
