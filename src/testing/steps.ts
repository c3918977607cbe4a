import { CALL_TOOL, MESSAGE_USER } from '../state/native-calls.js';
import type { Wait } from '../state/values.js';

/**
 * A way in which a provider can fail, for `fail`. Each fault is listed with its form and the error code that it causes.
 *
 * - `unauthorized`: HTTP 401, `not_signed_in`.
 * - `usageLimit`: HTTP 429 with a reset in an hour, `usage_limit`.
 * - `unknownModel`: HTTP 404, `unknown_model`.
 * - `contextOverflow`: an event in the stream, `context_overflow`.
 * - `outputLimit`: an event in the stream, `output_limit`.
 * - `badRequest`: HTTP 400, `provider_refused`.
 * - `invalidPrompt` and `contentFilter`: an event in the stream, `provider_refused`.
 * - `rateLimit`: HTTP 429, `rate_limited`.
 * - `serverError`, `overloaded` and `proxyPage`: HTTP 500, 503, and 502 with a web page, `provider_error`.
 * - `disconnect`: a stream that ends early, `provider_error`.
 *
 * The runtime tries again by itself after `rate_limited` and `provider_error`, so the script gets further requests.
 */
export type Fault =
  | 'unauthorized'
  | 'usageLimit'
  | 'rateLimit'
  | 'unknownModel'
  | 'contextOverflow'
  | 'serverError'
  | 'badRequest'
  | 'invalidPrompt'
  | 'contentFilter'
  | 'outputLimit'
  | 'overloaded'
  | 'proxyPage'
  | 'disconnect';

type Phase = 'commentary' | 'final';

interface SayOptions {
  /** The pause between words, in milliseconds. By default, the whole text comes at once. */
  readonly wordDelayMs?: number;
  /** With false, the text is streamed but the message never ends. */
  readonly finished?: boolean;
  /** Marks the message as a remark on the way (`commentary`) or as the answer (`final`). */
  readonly phase?: Phase;
}

/** The further counts of tokens that `usage` can report. */
interface UsageDetails {
  /** The part of the input that came from the prompt cache. */
  readonly cached?: number;
  /** The part of the input that was written to the prompt cache. */
  readonly cacheWrite?: number;
  /** The tokens of the response's words and calls, whatever their length. Set this count to check a bill. */
  readonly output?: number;
  /** The tokens of reasoning, which are added to the output. */
  readonly reasoning?: number;
}

/** One part of a scripted response, from a function such as `say`, `call` or `fail`. A string is short for `say`. */
export type Step =
  | {
      readonly kind: 'text';
      readonly text: string;
      readonly finished: boolean;
      readonly wordDelayMs: number;
      readonly phase?: Phase;
    }
  | { readonly kind: 'reasoning'; readonly parts: readonly string[] }
  | { readonly kind: 'refusal'; readonly text: string }
  | { readonly kind: 'keepGoing' }
  | { readonly kind: 'search'; readonly query: string; readonly result: string }
  | {
      readonly kind: 'call';
      readonly name: string;
      readonly arguments: string;
      readonly namespace?: string;
      /** The JSON text of the one entry in the list, if `call` made this step. */
      readonly entry?: string;
    }
  | { readonly kind: 'pause'; readonly until: number | PromiseLike<unknown> }
  | { readonly kind: 'fault'; readonly fault: Fault }
  | { readonly kind: 'usage'; readonly inputTokens: number; readonly details?: UsageDetails };

/**
 * A whole scripted response: a text, a step, or a list of those. `undefined` is an empty response, which ends the turn.
 */
export type Reply = string | Step | readonly (string | Step)[] | undefined;

/**
 * Makes the model write a message: at once, word by word with `wordDelayMs`, or never to its end with `finished:
 * false`.
 */
export function say(text: string, { wordDelayMs = 0, finished = true, phase }: SayOptions = {}): Step {
  return { kind: 'text', text, finished, wordDelayMs, phase };
}

/** Makes the model reason, with these parts as its summary. The summary is sent only if the request asks for one. */
export function think(...parts: string[]): Step {
  return { kind: 'reasoning', parts };
}

/** Makes the model decline to answer, with a `refusal` part of the Responses API. Codex drops the text. */
export function refuse(text: string): Step {
  return { kind: 'refusal', text };
}

/** Ends the response with `end_turn: false`, so that Codex asks the model again although it made no call. */
export function keepGoing(): Step {
  return { kind: 'keepGoing' };
}

/**
 * Makes the model call one of your tools without waiting for the result. The model is asked again after the tool's
 * `graceMs`, or sooner if the result is in. To wait for the result, use `calls([call(name, input)])`.
 */
export function call(name: string, input: unknown = {}): Step {
  const entry = JSON.stringify({ name, arguments: input });
  return { kind: 'call', name: CALL_TOOL, arguments: listOf([entry], 'none'), entry };
}

/**
 * Makes the model start a list of calls in one native call. Each entry is a `call(name, input)`, or `{ name, arguments
 * }` as the model would write it. Calls that need no approval start in the list's order. The model waits for `all` of
 * the calls, unless `wait` is `any` or `none`.
 */
export function calls(
  list: readonly (Step | { readonly name: string; readonly arguments?: unknown })[],
  { wait = 'all' }: { readonly wait?: Wait } = {},
): Step {
  const entries = list.map((entry) => {
    if (!('kind' in entry)) return JSON.stringify({ arguments: {}, ...entry });
    if (entry.kind === 'call' && entry.entry !== undefined) return entry.entry;
    throw new TypeError('Each entry of calls() is a call(name, input), or { name, arguments }.');
  });
  return rawCall(CALL_TOOL, listOf(entries, wait));
}

/**
 * Makes the model start a script with this JavaScript, and wait for it unless `wait` says otherwise. `reuse` is the box
 * number of an earlier script that this one mends.
 */
export function script(code: string, { reuse, wait }: { readonly reuse?: number; readonly wait?: Wait } = {}): Step {
  return calls([call('script', { code, reuse })], { wait });
}

function listOf(entries: readonly string[], wait: Wait): string {
  return `{"calls":[${entries.join(',')}],"wait":${JSON.stringify(wait)}}`;
}

/**
 * Makes the model use Codex's web search, without leaving loopback. The script fails if the request offers no search.
 *
 * Most models search with `web.run`: end the reply there, and read `result` in the next request's `found`. `gpt-5.5`
 * has the hosted `web_search`, so the same reply goes on with the answer and `result` is not used.
 */
export function search(query: string, { result = 'Nothing was found.' }: { readonly result?: string } = {}): Step {
  return { kind: 'search', query, result };
}

/** Makes the model send an Agent Message, which reaches the user without ending the turn. */
export function messageUser(message: string): Step {
  return rawCall(MESSAGE_USER, JSON.stringify({ message }));
}

/** Makes the model write a native call exactly as given, however malformed. */
export function rawCall(name: string, text: string, { namespace }: { namespace?: string } = {}): Step {
  return { kind: 'call', name, arguments: text, namespace };
}

/**
 * Keeps the response open for this many milliseconds, or until the promise settles. Use a pause to send, stop or crash
 * in the middle of a turn.
 */
export function pause(until: number | PromiseLike<unknown>): Step {
  return { kind: 'pause', until };
}

/** Makes the provider fail as a real one would. A fault that is an HTTP status cannot follow text or calls. */
export function fail(fault: Fault): Step {
  return { kind: 'fault', fault };
}

/** Reports this many input tokens for the request. By default, the model reports one token for every four bytes. */
export function usage(inputTokens: number, details: UsageDetails = {}): Step {
  return { kind: 'usage', inputTokens, details };
}
