import type { Models } from '../interface/models.js';
import type { NativeCall } from '../state/native-calls.js';
import type { Usage } from '../view/usage.js';
import type { CodexError } from './errors.js';

/** A function that Codex offers to the model. */
export interface NativeTool {
  /** The name that the model calls. */
  readonly name: string;
  /** What the tool does, for the model. */
  readonly description: string;
  /** The JSON Schema of the tool's arguments. */
  readonly inputSchema: object;
}

/** What a new thread starts with. */
export interface ThreadOptions {
  /** The model's instructions, which replace Codex's own prompt. */
  readonly instructions: string;
  /** The native tools that the model can call. */
  readonly tools: readonly NativeTool[];
  /** The model's name. Defaults to the model in the user's Codex settings. */
  readonly model?: string;
  /** The reasoning effort. Defaults to the effort in the user's Codex settings. */
  readonly effort?: string;
  /** With true, the model can use Codex's own web search. */
  readonly webSearch?: boolean;
}

export type ModelOptions = Pick<ThreadOptions, 'model' | 'effort'>;

/** What is sent to the model: text, and pictures as `data:` URLs, in reading order. */
export type Input = string | readonly (string | { readonly image: string })[];

/** A native call that the model has made in a turn. Answer it with the turn's `respond`. */
export interface ToolCall extends NativeCall {
  /** The provider's ID for the native call, which is not the ID of a call in history. */
  readonly callId: string;
}

/** The answer to a native call. */
export interface ToolResult {
  /** Whether the call succeeded. */
  readonly success: boolean;
  /** The text that the model reads as the call's output. */
  readonly output: string;
}

/** A message of an earlier exchange, which a new thread is given as history. */
export interface PastMessage {
  /** Who wrote the message. */
  readonly role: 'user' | 'assistant';
  /** The message's contents. Only a message from the user can hold pictures. */
  readonly input: Input;
}

/** The options of a thread's `startTurn`. */
export interface TurnOptions {
  /** A JSON Schema that the provider enforces on the model's messages, for this turn only. */
  readonly outputSchema?: object;
  /** Earlier messages to put before the turn's input, each with its own role. */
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

/** One running turn of a thread. Only one reader may take its events. */
export interface Turn {
  /** Takes the next event. Once the turn is over, the method returns the last event again. */
  next(): Promise<TurnEvent>;
  /** Returns the next event if it has already come, and leaves the event unread. */
  peek(): TurnEvent | undefined;
  /** Resolves with the first unread event that matches, or else with the turn's last event. All events stay unread. */
  until(matches: (event: TurnEvent) => boolean): Promise<TurnEvent>;
  /** Resolves with true once Codex waits for an answer to one of these calls, and with false if it never will. */
  holds(calls: readonly ToolCall[]): Promise<boolean>;
  /** Answers a call, now or as soon as Codex asks. Nothing happens for a call that Codex rejects by itself. */
  respond(call: ToolCall, result: ToolResult): void;
  /**
   * Adds input for the next model request. Steer while Codex waits for a call's answer, because at any other time the
   * turn may end first.
   */
  steer(input: Input): Promise<void>;
  /** Ends the turn at once, with `reason` or else the code `interrupted`. Input from `steer` may be dropped. */
  interrupt(reason?: CodexError): void;
}

/**
 * Codex's copy of what the model has read. A thread is only a cache: it is never stored, and it runs one turn at a
 * time.
 */
export interface Thread {
  /** False once the thread is closed, or its Codex process has ended. */
  readonly alive: boolean;
  /** The model that the thread really uses, which Codex chooses if the options name none. */
  readonly model?: string;
  /** Sends input to the model, and resolves with the turn once Codex has taken the input. */
  startTurn(input: Input, options?: TurnOptions): Promise<Turn>;
  /** Interrupts any running turn and frees the thread. The method never rejects. */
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
