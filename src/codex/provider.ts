import type { Models } from '../interface/models.js';
import type { NativeCall } from '../state/native-calls.js';
import type { Usage } from '../view/usage.js';
import type { CodexError } from './errors.js';

export interface NativeTool {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: object;
}

export interface ThreadOptions {
  /** Replaces Codex's own prompt. */
  readonly instructions: string;
  readonly tools: readonly NativeTool[];
  /** Both default to the user's Codex settings. */
  readonly model?: string;
  readonly effort?: string;
  /** Lets the model use Codex's own web search. */
  readonly webSearch?: boolean;
}

export type ModelOptions = Pick<ThreadOptions, 'model' | 'effort'>;

/** Text, and pictures as `data:` URLs, in reading order. */
export type Input = string | readonly (string | { readonly image: string })[];

export interface ToolCall extends NativeCall {
  readonly callId: string;
}

export interface ToolResult {
  readonly success: boolean;
  readonly output: string;
}

/** A message of an earlier exchange. Only the user's can hold pictures. */
export interface PastMessage {
  readonly role: 'user' | 'assistant';
  readonly input: Input;
}

export interface TurnOptions {
  /** A JSON Schema that the provider holds the model's messages to, for this turn only. */
  readonly outputSchema?: object;
  /** Put before the turn's input, each with its own role. */
  readonly history?: readonly PastMessage[];
}

/** What happens in a turn, in the model's order. The last event is `completed` or `failed`. */
export type TurnEvent =
  /** For display only: the message counts once its `text` event has come. */
  | { readonly type: 'delta'; readonly text: string }
  /** `commentary` is a remark on the way, and `final` is all or part of the answer. Some providers give no phase. */
  | { readonly type: 'text'; readonly text: string; readonly phase?: 'commentary' | 'final' }
  /** For display only: more of the summary of the model's reasoning. A blank line sets its parts apart. */
  | { readonly type: 'reasoning'; readonly text: string }
  /** The stream broke and is being tried again, so the deltas since the last `text` are void. */
  | { readonly type: 'discard' }
  | { readonly type: 'call'; readonly call: ToolCall }
  /** The model has used Codex's web search. `text` says what it looked for, and what came back if Codex tells. */
  | { readonly type: 'search'; readonly text: string }
  | { readonly type: 'responseEnd'; readonly usage: Usage }
  /** Codex has replaced the thread's older input with a summary of its own. */
  | { readonly type: 'compacted' }
  | { readonly type: 'completed' }
  | { readonly type: 'failed'; readonly error: CodexError };

/** One native turn. It has a single reader. */
export interface Turn {
  /** Takes the next event. Once the turn is over, it returns the last one again. */
  next(): Promise<TurnEvent>;
  /** The next event, if it has already come. Takes nothing. */
  peek(): TurnEvent | undefined;
  /** The first unread event that matches, or else the last of the turn. Takes nothing. */
  until(matches: (event: TurnEvent) => boolean): Promise<TurnEvent>;
  /** Resolves true once Codex is waiting for an answer to one of these calls, and false if it never will be. */
  holds(calls: readonly ToolCall[]): Promise<boolean>;
  /** Answers a call, now or as soon as Codex asks. It does nothing for a call that Codex rejects by itself. */
  respond(call: ToolCall, result: ToolResult): void;
  /** Adds input for the next model request. Only while a call is held is it sure not to race the turn's end. */
  steer(input: Input): Promise<void>;
  /** Ends the turn at once with `reason`, or the code `interrupted`. Input that was steered in may be dropped. */
  interrupt(reason?: CodexError): void;
}

/** An ephemeral native thread: a cache of what the model has read, which runs one turn at a time. */
export interface Thread {
  /** False once it is closed, or its process has ended. */
  readonly alive: boolean;
  /** The model that it really uses, which Codex chooses if the options name none. */
  readonly model?: string;
  startTurn(input: Input, options?: TurnOptions): Promise<Turn>;
  /** Interrupts its turn and frees it. Never rejects. */
  close(): Promise<void>;
}

/** Where threads come from. `Adapter` is the real one. */
export interface Provider {
  startThread(options: ThreadOptions): Promise<Thread>;
  /** The size of a thread, in tokens, at which Codex would compact it. */
  contextLimit(model?: string): Promise<number>;
  /** What a thread with these options would use, and what else there is. */
  models(options: ModelOptions): Promise<Models>;
  close(): Promise<void>;
}
