import type { ApprovalRequest } from '../../boxes/approval.js';
import type { Question } from '../../boxes/question.js';
import { filesInPatch, inputIn } from '../../view/call-input.js';
import type { OpenCall } from '../../view/events.js';
import { questionLines } from '../../view/form.js';
import { type Call, type CallResult, endingLabel, resultText, revealHidden } from '../../view/index.js';
import { duration, oneLine } from './terminal.js';

type CallName = Pick<Call, 'callId' | 'name' | 'conversationId' | 'parent'>;

const LISTED = 10;

/**
 * The number by which the user names a call. A sub-agent counts its calls from 1 too, so its numbers are prefixed with
 * the start of the call's ID, as in `9f2c/1`.
 */
export function callNumber({ callId, conversationId }: CallName): string {
  const sequence = callId.slice(callId.indexOf('/') + 1);
  return conversationId === undefined ? sequence : `${callId.slice(0, 4)}/${sequence}`;
}

/** Whether the user's text is this call's number or its whole ID. */
export function isNamed(call: CallName, text: string): boolean {
  return [callNumber(call), call.callId].includes(text.replace(/^#/, ''));
}

/** For how long an open call has run, without its waits for approval and for a slot, or a run that was cut off. */
export function runTime(
  calledAt: number,
  { approved, delayed }: Pick<OpenCall, 'approved' | 'delayed'>,
  now: number,
): string {
  const { startedAt } = delayed ?? approved ?? { startedAt: calledAt };
  if (startedAt !== undefined) return duration(now - startedAt);
  return delayed ? 'queued' : 'approved';
}

export function callLabel(call: CallName): string {
  return `${oneLine(call.name ?? 'call', 128)} #${callNumber(call)}`;
}

/** The label of a call that waits for a person, which also says whether a script or a sub-agent made the call. */
export function approvalLabel(call: CallName): string {
  const { conversationId, parent } = call;
  if (conversationId !== undefined) return `${callLabel(call)} of the sub-agent in ${oneLine(conversationId, 60)}`;
  return callLabel(call) + (parent === undefined ? '' : ` of script #${callNumber({ callId: parent })}`);
}

/** The first few of what can be thousands of labels, and how many others there are. */
export function someOf(labels: readonly string[]): string {
  const left = labels.length - LISTED;
  return labels.slice(0, LISTED).join(', ') + (left > 0 ? ` and ${left} more` : '');
}

/** The code of a script's call. It is read from the arguments, which are there before the script starts. */
export function codeOf({ name, arguments: json = '' }: Pick<Call, 'name' | 'arguments'>): string | undefined {
  const code = name === 'script' ? fieldsOf(json)?.find(([key]) => key === 'code')?.[1] : undefined;
  return typeof code === 'string' ? code : undefined;
}

/** How a call ended and who decided, such as `denied by ana`. It is empty for a success that needed no approval. */
export function endingText(result: CallResult): string {
  const { ending, decision } = result;
  const by = decision?.by ? ` by ${oneLine(decision.by, 40)}` : '';
  if (ending === 'denied') return `denied${by}`;
  const parts = [ending !== 'done' && endingLabel(result).toLowerCase(), decision?.approved && `approved${by}`];
  return parts.filter(Boolean).join(', ');
}

/** The start of a result, after a colon, for the end of a line. It is empty if there is nothing to show. */
export function resultSuffix(result: CallResult): string {
  const text = oneLine(resultText(result));
  return text && `: ${text}`;
}

/** A call's arguments in full, a field to a line, with every character visible. Text of several lines is indented. */
export function wholeArguments(json: string, layOut = (text: string) => text): string {
  const lines = fieldsOf(json)?.map(([key, value]) => {
    const name = /^[\w-]+$/.test(key) ? key : JSON.stringify(key);
    if (typeof value !== 'string' || !value.trim()) return `${name}: ${JSON.stringify(value)}`;
    const text = layOut(value);
    return text.includes('\n') ? `${name}:\n${text}`.replaceAll('\n', '\n    ') : `${name}: ${text}`;
  });
  return revealHidden(lines?.join('\n') || json);
}

/** Why a call asks for approval again, if it does, and what it would now run with. */
export function changedToolText({ parsed }: Pick<ApprovalRequest, 'parsed'> = {}): string[] {
  return parsed === undefined ? [] : ['Its tool has changed, and now reads that as:', wholeArguments(parsed)];
}

/** A whole question, with every character visible. */
export function questionText(question: Question): string {
  return revealHidden(questionLines(question).join('\n'));
}

/** A call's arguments at a glance. The first one tends to say what the call is about, and needs no name. */
export function briefArguments({ name, arguments: json = '' }: Pick<Call, 'name' | 'arguments'>): string {
  const fields = fieldsOf(json);
  const files = isFileTool(name) ? fields?.flatMap(filesIn).join(', ') : undefined;
  if (files) return oneLine(files, 300);
  const words = fields?.map(([key, value], index) =>
    index === 0 && typeof value === 'string' ? value : `${key}=${JSON.stringify(value)}`,
  );
  return oneLine(words?.join(' ') ?? json, 300);
}

/** The standard tools that change files. Their diff says all that their arguments and their result do. */
export function isFileTool(name: string | undefined): boolean {
  return name === 'write_file' || name === 'edit_file' || name === 'apply_patch';
}

function filesIn([key, value]: [string, unknown]): string[] {
  if (typeof value !== 'string') return [];
  if (key === 'patch') return filesInPatch(value);
  return key === 'path' ? [value] : [];
}

function fieldsOf(json: string): [string, unknown][] | undefined {
  const input = inputIn(json);
  return input && Object.entries(input);
}
