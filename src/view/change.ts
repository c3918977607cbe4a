import type { StoredAttachment } from '../boxes/attachment.js';
import type { ChatBox } from '../boxes/box.js';
import type { Checkpoint } from '../boxes/checkpoint.js';
import type { Question } from '../boxes/question.js';
import type { Call, CallResult, WholeCall } from './call.js';
import type { Retry, Stall } from './events.js';

/** A box, classified for display. A Tool Message is shown with its call and makes no entry. Nor does a blank text. */
export type Entry = { readonly box: ChatBox; readonly at: number } & (
  | { readonly kind: 'user' }
  /** An Agent Response or an Agent Message. It takes the place of the draft, which is always the start of its text. */
  | { readonly kind: 'agent' }
  /** A System Message, or a box of a type that this release does not know. */
  | { readonly kind: 'note' }
  /** A web search by the model. The box's contents say what was searched. */
  | { readonly kind: 'search' }
  | { readonly kind: 'checkpoint'; readonly checkpoint: Checkpoint }
  /** `call` is the call that returned the file, if one did. */
  | { readonly kind: 'file'; readonly file: StoredAttachment; readonly call?: Call }
  | { readonly kind: 'call'; readonly call: WholeCall }
  | { readonly kind: 'result'; readonly call: Call; readonly result: CallResult }
);

/**
 * What an event added to a view, for a screen that prints each thing once and cannot redraw. Whatever the stream
 * repeats, such as a result that comes first queued and then as a box, is a change only the first time. The exceptions
 * are the draft and the outputs, which `resume` drops and the new stream gives again.
 */
export type Change =
  | { readonly type: 'entry'; readonly entry: Entry }
  /** The draft has grown by `text`. */
  | { readonly type: 'draft'; readonly text: string }
  /** The draft is gone, and no entry takes its place. */
  | { readonly type: 'discard' }
  | { readonly type: 'progress' | 'output'; readonly call: Call; readonly text: string }
  | { readonly type: 'approval'; readonly call: Call; readonly arguments: string }
  | { readonly type: 'question'; readonly call: Call; readonly question: Question }
  | { readonly type: 'ended'; readonly call: Call; readonly result: CallResult }
  /** `call` is a script, and its counts have changed. What its calls do makes no other change, but for `approval` and `question`. */
  | { readonly type: 'script'; readonly call: Call }
  | { readonly type: 'stall'; readonly stall: Stall }
  | { readonly type: 'retry'; readonly retry: Retry };
