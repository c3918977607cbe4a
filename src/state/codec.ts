import { MeanwhileError } from '../base/errors.js';
import { imageOf, modelInput } from './model-input.js';
import { decodeNativeCall, NATIVE_TOOLS, type NativeCall } from './native-calls.js';
import type { BoxValue, InputValue } from './values.js';

function asInput(value: BoxValue): InputValue {
  if (value.kind === 'box' || value.kind === 'header') return value;
  throw new MeanwhileError('invalid_argument', `A ${value.kind} value must pass through prepareStage to be submitted.`);
}

/**
 * Converts between the values of a `ConversationState` and what the model reads and calls. Give the codec to a `Shim`.
 * It has no `malformedToolCallMessage`, so that malformed calls reach the state and stay in history with their error.
 *
 * The model's text differs from history in four ways:
 * - text that resembles a box's header gets a backslash;
 * - a tool's box of over 50,000 characters keeps only its ends, with a note that names the runtime's `read_history`;
 * - a call is named by the number of its box;
 * - the thread that has just written a call gets back only the call's name.
 */
export const codec = {
  /** The native tools that the thread must be started with. */
  tools: NATIVE_TOOLS,
  /** Converts a native call of the model into a value for `prepareStage`. */
  toolCallBox: (call: NativeCall): BoxValue => decodeNativeCall(call),
  /** Returns the text that the model reads for a box or a header. */
  boxText: (value: BoxValue): string => modelInput([asInput(value)])[0]?.text ?? '',
  /** Returns a box's picture as a `data:` URL, if the box has one. */
  boxImage: (value: BoxValue): string | undefined => (value.kind === 'box' ? imageOf(value.box) : undefined),
} as const;
