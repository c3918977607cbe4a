import type { ChatBox } from '../boxes/box.js';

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
