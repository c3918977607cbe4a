import { crc32 } from 'node:zlib';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Hint } from '../../store/cluster.js';
import type { Identity } from '../../store/store.js';
import { applyOutputChange, outputChange } from '../../view/output-change.js';

type OutputHint = Extract<Hint, { type: 'output' }>;

/** A call's output for other nodes, as a change from `before`. A hint can be lost, so it has the outcome's checksum. */
export function outputHint(
  { id, incarnation }: Identity,
  callId: ToolCallId,
  before: string,
  after: string,
): OutputHint {
  return { type: 'output', id, incarnation, callId, ...outputChange(before, after), checksum: crc32(after) };
}

/** The output that a hint stands for. Undefined if it changes another text than `known`. */
export function outputOfHint(hint: OutputHint, known = ''): string | undefined {
  const text = applyOutputChange(known, hint);
  return crc32(text) === hint.checksum ? text : undefined;
}
