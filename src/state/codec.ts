import { MeanwhileError } from '../base/errors.js';
import { imageOf, modelInput } from './model-input.js';
import { decodeNativeCall, NATIVE_TOOLS, type NativeCall } from './native-calls.js';
import type { BoxValue, InputValue } from './values.js';

function asInput(value: BoxValue): InputValue {
  if (value.kind === 'box' || value.kind === 'header') return value;
  throw new MeanwhileError('invalid_argument', `A ${value.kind} value must pass through prepareStage to be submitted.`);
}

/**
 * Converts between a `ConversationState`'s values and what the model reads and calls; give it to a `Shim`. It has no
 * `malformedToolCallMessage` on purpose, so that malformed calls reach the state and stay in history. For the model,
 * and not in history, it puts a backslash in whatever resembles a header, keeps only the ends of a tool box of over
 * 50,000 characters (with a note that names the runtime's `read_history`), names a call by its box number, and gives
 * only a call's name to the thread that has just written it.
 */
export const codec = {
  /** The native tools that the thread must be started with. */
  tools: NATIVE_TOOLS,
  toolCallBox: (call: NativeCall): BoxValue => decodeNativeCall(call),
  boxText: (value: BoxValue): string => modelInput([asInput(value)])[0]?.text ?? '',
  boxImage: (value: BoxValue): string | undefined => (value.kind === 'box' ? imageOf(value.box) : undefined),
} as const;
