import type { ChatBox, NewBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';

/** A call of one of the user's tools. `arguments` is JSON text, exactly as the model wrote it: an object, or a string that holds one. */
export interface Call {
  readonly name: string;
  readonly arguments: string;
}

/** A native call that is neither a proper `call_ktool` nor a proper `message_user`, or a bad entry in a list. */
export interface MalformedCall {
  readonly nativeTool: string;
  /** The user's tool that the model meant, when that can be told. */
  readonly attemptedName?: string;
  /** The whole text of the native call's arguments, or of the entry. */
  readonly arguments: string;
  readonly problems: readonly string[];
}

/** When the model wants to be asked again: once all of a list's calls have ended, once any call has, or right away. */
export type Wait = 'all' | 'any' | 'none';

/** One entry of a list of calls. */
export type CallValue = ({ readonly kind: 'call' } & Call) | ({ readonly kind: 'malformed' } & MalformedCall);

/** What the model produces in a wave. */
export type ProviderValue =
  | CallValue
  | { readonly kind: 'calls'; readonly calls: readonly CallValue[]; readonly wait: Wait }
  | { readonly kind: 'message'; readonly message: string };

/** What the model reads. */
export type InputValue =
  /** `echo` marks a Tool Call that goes back to the thread that has just made it. */
  | { readonly kind: 'box'; readonly box: ChatBox; readonly echo?: boolean }
  /** The header of the box that the model is about to write. It is sent to the model, and never stored. */
  | { readonly kind: 'header'; readonly id: number };

/** Anything that passes between a conversation and its model. */
export type BoxValue = InputValue | ProviderValue;

/** What is left of a turn after its last wave. A shim only ever returns text. */
export interface ShimOutput<B> {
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
