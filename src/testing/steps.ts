import { CALL_TOOL, MESSAGE_USER } from '../state/native-calls.js';
import type { Wait } from '../state/values.js';

/** A way in which a provider can fail. */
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
  readonly wordDelayMs?: number;
  readonly finished?: boolean;
  readonly phase?: Phase;
}

/** Tokens. `cached` and `cacheWrite` are parts of the input, and `reasoning` is added to the output. */
interface UsageDetails {
  readonly cached?: number;
  readonly cacheWrite?: number;
  /** What the response's words and calls count as, whatever their length. */
  readonly output?: number;
  readonly reasoning?: number;
}

/** One part of a scripted response. Make these with the functions of this module; a string is short for `say`. */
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

/** A whole response. `undefined` is an empty one, which ends the turn. */
export type Reply = string | Step | readonly (string | Step)[] | undefined;

/** Writes a message: word by word if `wordDelayMs` is given. With `finished: false` it is streamed but never ends. */
export function say(text: string, { wordDelayMs = 0, finished = true, phase }: SayOptions = {}): Step {
  return { kind: 'text', text, finished, wordDelayMs, phase };
}

/** Reasons, with a summary in one or more parts. The summary is sent only if the request asks for one. */
export function think(...parts: string[]): Step {
  return { kind: 'reasoning', parts };
}

/** Declines to answer, in the form that the Responses API keeps for refusals. */
export function refuse(text: string): Step {
  return { kind: 'refusal', text };
}

/** Ends the response with `end_turn: false`, so that Codex asks the model again even though it made no call. */
export function keepGoing(): Step {
  return { kind: 'keepGoing' };
}

/** Calls one of your tools, as a list of one, and does not wait for it. */
export function call(name: string, input: unknown = {}): Step {
  const entry = JSON.stringify({ name, arguments: input });
  return { kind: 'call', name: CALL_TOOL, arguments: listOf([entry], 'none'), entry };
}

/**
 * Starts a list of calls in one native call, and waits for `all` of them unless told otherwise.
 * Each entry is a `call(name, input)`, or `{ name, arguments }` as the model would write it.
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

/** Starts a script with this code, and waits for it unless told otherwise. `reuse` is the box number of an earlier one. */
export function script(code: string, { reuse, wait }: { readonly reuse?: number; readonly wait?: Wait } = {}): Step {
  return calls([call('script', { code, reuse })], { wait });
}

function listOf(entries: readonly string[], wait: Wait): string {
  return `{"calls":[${entries.join(',')}],"wait":${JSON.stringify(wait)}}`;
}

/**
 * Uses Codex's web search, in the form that the request offers. If it offers none, the script fails. Most models call
 * `web.run`, and get `result` in the next request. With the hosted `web_search`, the same response goes on.
 */
export function search(query: string, { result = 'Nothing was found.' }: { readonly result?: string } = {}): Step {
  return { kind: 'search', query, result };
}

/** Sends an Agent Message. */
export function messageUser(message: string): Step {
  return rawCall(MESSAGE_USER, JSON.stringify({ message }));
}

/** Makes a native call exactly as given, however wrong. */
export function rawCall(name: string, text: string, { namespace }: { namespace?: string } = {}): Step {
  return { kind: 'call', name, arguments: text, namespace };
}

/** Holds the response open for some milliseconds, or until a promise settles. */
export function pause(until: number | PromiseLike<unknown>): Step {
  return { kind: 'pause', until };
}

/** Fails as a real provider would. A fault that is an HTTP status cannot follow text or calls. */
export function fail(fault: Fault): Step {
  return { kind: 'fault', fault };
}

/** Reports this size for the request, in place of one token for every four bytes. */
export function usage(inputTokens: number, details: UsageDetails = {}): Step {
  return { kind: 'usage', inputTokens, details };
}
