import { type NewBox, TOOL_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { duration } from '../turns/notes.js';

/** The end of a call's output says most about how it is going. */
const REPORTED_CHARS = 2000;

/** What `check_calls` tells the model about one open call. */
export interface CallReport {
  readonly callId: ToolCallId;
  readonly name: string;
  readonly state: string;
  readonly ageMs: number;
  /** Its latest `progress` or `notify`. */
  readonly message: string | undefined;
  /** What it last gave to `show`. */
  readonly output: string | undefined;
}

/** The latest Tool Message of each call among `boxes`. */
export function latestMessages(boxes: readonly NewBox[]): Map<ToolCallId, string> {
  const tools = boxes.filter(({ type }) => type === TOOL_MESSAGE).map(readToolBox);
  return new Map(tools.flatMap((tool) => (tool?.kind === 'message' ? [[tool.callId, tool.message]] : [])));
}

export function describeCalls(calls: readonly CallReport[]): string {
  const part = (label: string, text: string | undefined) => (text ? `\n${label}:\n${text.slice(-REPORTED_CHARS)}` : '');
  const reports = calls.map(
    ({ callId, name, state, ageMs, message, output }) =>
      `--- ${name}, ${callId}: ${state}, called ${duration(ageMs)} ago` +
      part('Latest message', message) +
      part('Latest output', output),
  );
  return reports.join('\n') || 'No call is open.';
}
