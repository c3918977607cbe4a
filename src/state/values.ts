import type { ChatBox, NewBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';

/** A call of one of your tools. */
export interface Call {
  /** The name of the tool. */
  readonly name: string;
  /** The input as JSON text, exactly as the model wrote it: an object, or a string that holds an object. */
  readonly arguments: string;
}

/** A native call that is neither a proper `call_ktool` nor a proper `message_user`, or a bad entry in a list. */
export interface MalformedCall {
  /** The name of the native tool that the model called. */
  readonly nativeTool: string;
  /** The name of your tool that the model meant, if that can be told. */
  readonly attemptedName?: string;
  /** The whole text of the native call's arguments, or of the entry. */
  readonly arguments: string;
  /** What is wrong with the call, in words for the model. */
  readonly problems: readonly string[];
}

/**
 * When the model wants to be asked again after a list of calls.
 *
 * - `all`: when the whole list has ended. This costs as many requests as blocking calls do.
 * - `any`: at the first result of any open call, with the results that follow closely.
 * - `none`: after the tool's `graceMs`, or sooner if the list has ended.
 *
 * An empty list stands for the calls that are already open. Every wait ends early for a message, a `notify`, the result
 * of an earlier list, an entry that is refused or denied, a `cancel` or a `stop`. A request for approval does not end a
 * wait.
 */
export type Wait = 'all' | 'any' | 'none';

/** One entry of the model's list of calls: a proper call, or a malformed one. */
export type CallValue = ({ readonly kind: 'call' } & Call) | ({ readonly kind: 'malformed' } & MalformedCall);

/** What the model produces in a wave: a call, a list of calls, or a message for the user. */
export type ProviderValue =
  | CallValue
  | { readonly kind: 'calls'; readonly calls: readonly CallValue[]; readonly wait: Wait }
  | { readonly kind: 'message'; readonly message: string };

/** What the model reads: a box of the history, or the header of the box that it is about to write. */
export type InputValue =
  /** `echo` marks a Tool Call that goes back to the thread that has just made it. */
  | { readonly kind: 'box'; readonly box: ChatBox; readonly echo?: boolean }
  /** The header of the box that the model is about to write. It is sent to the model, and never stored. */
  | { readonly kind: 'header'; readonly id: number };

/** Anything that passes between a conversation and its model. */
export type BoxValue = InputValue | ProviderValue;

/** The part of a turn that follows its last wave of calls, as `infer` returns it and `complete` takes it. */
export interface ShimOutput<B> {
  /** The pieces of the output, in order. A `Shim` returns only text. */
  readonly items: readonly (
    | { readonly kind: 'text'; readonly text: string }
    | { readonly kind: 'box'; readonly box: B }
  )[];
}

/** A box that waits for its place in history, and when it arrived. */
export interface InboxEntry {
  readonly box: NewBox;
  readonly at: number;
}

/** Why a piece of input calls for a model request. */
export type Trigger =
  /** A User or System Message. */
  | { readonly kind: 'message' }
  /** A Tool Message that is meant to wake the model. */
  | { readonly kind: 'notice' }
  /** `list` names the list that its call was in. An `urgent` result is that of a call that was rejected or cancelled. */
  | { readonly kind: 'result'; readonly list?: ToolCallId; readonly urgent?: boolean }
  /** Any other box, such as an attachment. */
  | { readonly kind: 'other' };

/** What one change did to a state. */
export interface StateChange<T> {
  readonly value: T;
  /** `queuedAt` is present for a box that had waited in the inbox. */
  readonly appended: readonly { readonly box: ChatBox; readonly queuedAt?: number }[];
  /** How many boxes entered the inbox. */
  readonly queued: number;
  /** The calls that got their results. */
  readonly ended: readonly ToolCallId[];
}
