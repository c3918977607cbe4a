import { isAbsolute, resolve } from 'node:path';
import type { ContentBlock, ToolCall, ToolCallContent, ToolCallUpdate, ToolKind } from '@agentclientprotocol/sdk';
import { isJsonObject } from '../base/json-text.js';
import type { StoredAttachment } from '../boxes/attachment.js';
import { type Call, type CallResult, ENDING_LABELS, revealHidden, stateOf } from '../view/index.js';
import { latestOutput } from '../view/output-change.js';
import { codeBlock } from './markdown.js';

const KINDS = new Map<string, ToolKind>([
  ['shell', 'execute'],
  ['read_file', 'read'],
  ['write_file', 'edit'],
  ['edit_file', 'edit'],
]);
const STATUSES = { asking: 'pending', running: 'in_progress', ok: 'completed', error: 'failed' } as const;

const TITLE_CHARS = 120;
/** Each update repeats all of a call's content, so the content has to stay small. */
const SHOWN_PROGRESS = 10;
const SHOWN_CHARS = 50_000;

/** What an editor is told of a call's files, beyond what the call itself says. */
export interface FileFacts {
  /** Where relative paths start. Without it, only an absolute path gives a location or a diff. */
  readonly folder?: string;
  /** The text that `write_file` replaced. */
  readonly replaced?: string;
}

/** The fields of a call that never change. */
export function describeCall(call: Call, { folder }: FileFacts): ToolCall {
  const name = call.name ?? 'call';
  const input = inputOf(call);
  const path = pathOf(call, input, folder);
  const subject = input.command ?? input.path ?? Object.values(input)[0];
  const title = titleOf(typeof subject === 'string' ? `${name} ${subject}` : name);
  const line = Number.isSafeInteger(input.offset) && Number(input.offset) > 0 ? Number(input.offset) : undefined;
  return {
    toolCallId: call.callId,
    name,
    title: call.conversationId === undefined ? title : `A sub-agent asks: ${title}`,
    kind: KINDS.get(name) ?? 'other',
    locations: path === undefined ? [] : [{ path, line }],
    rawInput: input,
  };
}

/** A call's present status and content, which take the place of those sent before. */
export function callProgress(call: Call, facts: FileFacts) {
  const { callId, progress, output, result, files } = call;
  const texts = [progress.slice(-SHOWN_PROGRESS).join('\n'), result?.text ?? latestOutput(output ?? '')];
  const ending = result && endingOf(result);
  const content: ToolCallContent[] = [
    ...(ending ? [textContent(ending)] : []),
    ...(result?.status === 'ok' ? diffOf(call, facts) : []),
    ...texts.filter(Boolean).map((text) => textContent(codeBlock(shortened(text)))),
    ...files.map(({ file }) => ({ type: 'content', content: fileContent(file) }) as const),
  ];
  const rawOutput = result && { ending: result.ending, decision: result.decision, child: result.child };
  return { toolCallId: callId, status: STATUSES[stateOf(call)], content, rawOutput } satisfies ToolCallUpdate;
}

export function textContent(text: string): ToolCallContent {
  return { type: 'content', content: { type: 'text', text } };
}

export function fileContent(file: StoredAttachment): ContentBlock {
  if (file.kind === 'image') return { type: 'image', mimeType: file.mediaType, data: file.base64 };
  const uri = `attachment:${encodeURIComponent(file.name.toWellFormed())}`;
  return { type: 'resource', resource: { uri, mimeType: file.mediaType, text: file.text } };
}

export function titleOf(text: string): string {
  const line = revealHidden(text.slice(0, TITLE_CHARS).replace(/\s+/g, ' '));
  return text.length > TITLE_CHARS ? `${line}…` : line;
}

/** The protocol has one status for every ending but success, so the content says which one it was. */
function endingOf({ ending }: CallResult): string | undefined {
  return ending === 'done' ? undefined : `**${ENDING_LABELS[ending]}**`;
}

function shortened(text: string): string {
  if (text.length <= SHOWN_CHARS) return text;
  const gap = `\n[${text.length - SHOWN_CHARS} characters are not shown here]\n`;
  return (text.slice(0, SHOWN_CHARS / 2) + gap + text.slice(-SHOWN_CHARS / 2)).toWellFormed();
}

function diffOf(call: Call, { folder, replaced }: FileFacts): ToolCallContent[] {
  if (KINDS.get(call.name ?? '') !== 'edit') return [];
  const input = inputOf(call);
  const path = pathOf(call, input, folder);
  const [oldText, newText] = call.name === 'edit_file' ? [input.old_text, input.new_text] : [replaced, input.content];
  if (path === undefined || typeof newText !== 'string') return [];
  return [{ type: 'diff', path, oldText: typeof oldText === 'string' ? oldText : null, newText }];
}

function pathOf(call: Call, { path }: Record<string, unknown>, folder: string | undefined): string | undefined {
  if (!KINDS.has(call.name ?? '') || typeof path !== 'string') return undefined;
  if (isAbsolute(path)) return path;
  // A sub-agent's tools may work in another folder.
  return folder === undefined || call.conversationId !== undefined ? undefined : resolve(folder, path);
}

function inputOf(call: Call): Record<string, unknown> {
  try {
    const input: unknown = JSON.parse(call.approval?.arguments ?? call.arguments ?? '{}');
    // `JSON.stringify` throws on very deep nesting, which would otherwise break the connection.
    return isJsonObject(input) && JSON.stringify(input) ? input : {};
  } catch {
    return {};
  }
}
