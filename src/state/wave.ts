import { MeanwhileError } from '../base/errors.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { ResultMetadata } from '../boxes/tool-fields.js';
import { CALL_TOOL } from './native-calls.js';
import type { BoxValue, Call, MalformedCall } from './values.js';

/** The metadata type of the error result that a malformed call gets. */
export const MALFORMED_NATIVE_CALL = 'k1.malformed-native-call.v1';

/** The result to give a malformed call, with `acceptToolReturnV2`, in place of running anything. */
export interface ImmediateToolError {
  /** The text of the error result, which tells the model how to mend the call. */
  readonly message: string;
  /** The malformed call and its problems, to store with the result. */
  readonly metadata: ResultMetadata;
}

/**
 * What to do with a prepared call: run your tool if it is `external`, and otherwise give the call its `error` as the
 * result.
 */
export type PreparedCallDisposition =
  { readonly kind: 'external' } | { readonly kind: 'immediateError'; readonly error: ImmediateToolError };

/** A call that is now in history, and is owed exactly one result. */
export interface PreparedCall extends Call {
  /** The call's ID, to pass to `acceptToolReturn`. */
  readonly toolCallId: ToolCallId;
  /** Whether to run the tool, or to give the call an error result at once. */
  readonly disposition: PreparedCallDisposition;
}

type WaveEntry = { readonly message: string } | Omit<PreparedCall, 'toolCallId'>;

/** Converts a whole wave, or throws, so that no part of a bad wave can reach history. */
export function planWave(values: readonly BoxValue[]): WaveEntry[] {
  const flat = values.flatMap((value): readonly BoxValue[] => (value.kind === 'calls' ? value.calls : [value]));
  return flat.map((value, index) => {
    const entry = planValue(value);
    const texts = entry && ('message' in entry ? [entry.message] : [entry.name, entry.arguments]);
    if (entry && texts?.every((text) => typeof text === 'string')) return entry;
    throw new MeanwhileError('invalid_argument', `Value ${index + 1} of the wave is not a call or a message.`);
  });
}

function planValue(value: BoxValue): WaveEntry | undefined {
  switch (value.kind) {
    case 'message':
      return { message: value.message };
    case 'call':
      return { name: value.name, arguments: value.arguments, disposition: { kind: 'external' } };
    case 'malformed':
      return {
        name: value.attemptedName ?? value.nativeTool,
        arguments: value.arguments,
        disposition: { kind: 'immediateError', error: immediateError(value) },
      };
    default:
      return undefined;
  }
}

function immediateError({ nativeTool, attemptedName, arguments: text, problems }: MalformedCall): ImmediateToolError {
  const message = [
    `This call of ${nativeTool} was malformed, so it did not run.`,
    ...problems.map((problem) => `- ${problem}`),
    `${CALL_TOOL} takes {"calls": [{"name": "<tool>", "arguments": {...}}], "wait": "all"}. You sent:`,
    text,
  ].join('\n');
  const contents = JSON.stringify({ nativeTool, attemptedName, arguments: text, problems });
  return { message, metadata: { type: MALFORMED_NATIVE_CALL, contents } };
}
