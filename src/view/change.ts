import type { StoredAttachment } from '../boxes/attachment.js';
import type { ChatBox } from '../boxes/box.js';
import type { Checkpoint } from '../boxes/checkpoint.js';
import type { Question } from '../boxes/question.js';
import type { Call, CallResult, WholeCall } from './call.js';
import type { Retry, Stall } from './events.js';

/**
 * A box, classified by `kind` for display. `at` is the box's time, in milliseconds since 1970. A Tool Message is shown
 * with its call and makes no entry, and a blank text makes no entry either.
 */
export type Entry = { readonly box: ChatBox; readonly at: number } & (
  | { readonly kind: 'user' }
  /**
   * An Agent Response or an Agent Message. The entry replaces the draft, which is always the start of the entry's text.
   */
  | { readonly kind: 'agent' }
  /** A System Message, or a box of a type that this release does not know. */
  | { readonly kind: 'note' }
  /** A web search by the model. The box's contents say what was searched. */
  | { readonly kind: 'search' }
  /** A summary that the model reads in place of the older boxes. */
  | { readonly kind: 'checkpoint'; readonly checkpoint: Checkpoint }
  /** An attachment. `call` is the call that returned the file, if a call did. */
  | { readonly kind: 'file'; readonly file: StoredAttachment; readonly call?: Call }
  /** The start of a call. The view keeps `call` up to date. */
  | { readonly kind: 'call'; readonly call: WholeCall }
  /** The result of a call. */
  | { readonly kind: 'result'; readonly call: Call; readonly result: CallResult }
);

/**
 * What an event added to a `ConversationView`, for a screen that prints each thing once and cannot redraw. Whatever the
 * stream repeats, such as a result that comes first queued and then as a box, is a change only the first time. The
 * exceptions are the draft and the outputs, which `resume` drops and the new stream gives again.
 */
export type Change =
  /** The view has a new entry at its end. */
  | { readonly type: 'entry'; readonly entry: Entry }
  /** The draft has grown by `text`. */
  | { readonly type: 'draft'; readonly text: string }
  /** The draft is gone, and no entry takes its place. */
  | { readonly type: 'discard' }
  /** With `progress`, the call has sent a Tool Message. With `output`, `text` replaces the call's latest output. */
  | { readonly type: 'progress' | 'output'; readonly call: Call; readonly text: string }
  /** The call awaits a decision on these `arguments`, which are JSON text. */
  | { readonly type: 'approval'; readonly call: Call; readonly arguments: string }
  /** The call waits for a person's answer. */
  | { readonly type: 'question'; readonly call: Call; readonly question: Question }
  /** The call has ended. Its `result` entry follows when the result enters the history. */
  | { readonly type: 'ended'; readonly call: Call; readonly result: CallResult }
  /**
   * The counts of the script `call` have changed. A script's calls make no other changes, except `approval` and
   * `question`.
   */
  | { readonly type: 'script'; readonly call: Call }
  /** The conversation has stalled, so the model is not asked until somebody acts. */
  | { readonly type: 'stall'; readonly stall: Stall }
  /** A turn has failed, and will be tried again. */
  | { readonly type: 'retry'; readonly retry: Retry };
