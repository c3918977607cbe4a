import { isAbsolute, resolve } from 'node:path';
import type { ContentBlock, ToolCall, ToolCallContent, ToolCallUpdate, ToolKind } from '@agentclientprotocol/sdk';
import type { StoredAttachment } from '../boxes/attachment.js';
import { filesInPatch, inputIn } from '../view/call-input.js';
import { type Call, type CallResult, endingLabel, resultText, revealHidden, stateOf } from '../view/index.js';
import { latestOutput } from '../view/output-change.js';
import { countsText } from '../view/script-summary.js';
import { changesContent } from './diffs.js';
import { codeContent, shortened, textContent, withoutControls } from './markdown.js';
import { changesOf, scriptContent } from './script.js';

const KINDS = new Map<string, ToolKind>([
  ['shell', 'execute'],
  ['script', 'execute'],
  ['read_file', 'read'],
  ['write_file', 'edit'],
  ['edit_file', 'edit'],
  ['apply_patch', 'edit'],
]);
const STATUSES = { asking: 'pending', running: 'in_progress', ok: 'completed', error: 'failed' } as const;

const TITLE_CHARS = 120;
/** Each update repeats all of a call's content, so the content has to stay small. */
const SHOWN_PROGRESS = 10;

/** What a call is. `folder` is where relative paths start, if that is known. */
export function describeCall(call: Call, folder: string | undefined): ToolCall {
  const name = call.name ?? 'call';
  const input = inputIn(call.approval?.arguments ?? call.arguments ?? '{}') ?? {};
  const subject = input.command ?? input.path ?? filesIn(input.patch) ?? Object.values(input)[0];
  const title = titleOf(typeof subject === 'string' ? `${name} ${subject}` : name);
  const line = Number.isSafeInteger(input.offset) && Number(input.offset) > 0 ? Number(input.offset) : undefined;
  return {
    toolCallId: call.callId,
    name,
    title: originOf(call) + title,
    kind: KINDS.get(name) ?? 'other',
    locations: pathsOf(call, input, folder).map((path) => ({ path, line })),
    rawInput: input,
  };
}

/** A call's present status and content, which take the place of those sent before. */
export function callProgress(call: Call, folder: string | undefined) {
  const { callId, progress, output, result, files, script } = call;
  const texts = [progress.slice(-SHOWN_PROGRESS).join('\n'), result ? resultText(result) : latestOutput(output ?? '')];
  const ending = result && endingOf(result);
  const ofScript = script && changesOf(script);
  const content: ToolCallContent[] = [
    ...(ending ? [textContent(ending)] : []),
    ...(ofScript ? scriptContent(script, ofScript, folder) : []),
    ...changesContent(result?.changes ?? [], folder),
    ...texts.filter(Boolean).map((text) => codeContent(withoutControls(shortened(text)))),
    ...files.map(({ file }) => ({ type: 'content', content: fileContent(file) }) as const),
  ];
  const rawOutput = result && {
    ending: result.ending,
    neverStarted: result.neverStarted,
    decision: result.decision,
    child: result.child,
  };
  const changes = ofScript?.shown ?? result?.changes;
  const changed = changes && { locations: pathsOf(call, {}, folder, changes).map((path) => ({ path })) };
  return {
    toolCallId: callId,
    status: STATUSES[stateOf(call)],
    content,
    rawOutput,
    ...changed,
    ...(script && { title: `script (${countsText(script.counts, script)})` }),
  } satisfies ToolCallUpdate;
}

/** All that the user allows, since a title is cut short: what the tool says that it will do, and its whole arguments. */
export function approvalContent(call: Call, input: string, folder: string | undefined): ToolCallContent[] {
  const { preview: { changes = [], text = '' } = {}, parsed = '' } = call.approval ?? {};
  const texts = [text, input, parsed && `Its tool has changed, and now reads that as:\n${parsed}`]
    .filter(Boolean)
    .map((each) => codeContent(revealHidden(each)));
  return [...changesContent(changes, folderOf(call, folder)), ...texts];
}

export function fileContent(file: StoredAttachment): ContentBlock {
  if (file.kind === 'image') return { type: 'image', mimeType: file.mediaType, data: file.base64 };
  const uri = `attachment:${encodeURIComponent(file.name.toWellFormed())}`;
  return { type: 'resource', resource: { uri, mimeType: 'text/plain', text: file.text } };
}

export function titleOf(text: string): string {
  const line = revealHidden(text.slice(0, TITLE_CHARS).replace(/\s+/g, ' '));
  return text.length > TITLE_CHARS ? `${line}…` : line;
}

function originOf({ conversationId, parent, approval }: Call): string {
  if (conversationId !== undefined) return parent === undefined ? 'A sub-agent asks: ' : "A sub-agent's script asks: ";
  if (parent === undefined) return '';
  return approval ? 'A script asks: ' : 'From a script: ';
}

/** The protocol has one status for every ending but success, so the content says which one it was. */
function endingOf(result: CallResult): string | undefined {
  return result.ending === 'done' ? undefined : `**${endingLabel(result)}**`;
}

function filesIn(patch: unknown): string | undefined {
  return (typeof patch === 'string' && filesInPatch(patch).join(', ')) || undefined;
}

function pathsOf(
  call: Call,
  { path }: Record<string, unknown>,
  workspace: string | undefined,
  changes = call.result?.changes ?? call.approval?.preview?.changes,
): string[] {
  const named = KINDS.has(call.name ?? '') && typeof path === 'string' ? [path] : [];
  const paths = changes?.filter(({ kind }) => kind !== 'deleted').map((change) => change.path) ?? named;
  const folder = folderOf(call, workspace);
  return folder === undefined ? paths.filter((each) => isAbsolute(each)) : paths.map((each) => resolve(folder, each));
}

/** A sub-agent's tools may work in another folder. */
function folderOf({ conversationId }: Call, folder: string | undefined): string | undefined {
  return conversationId === undefined ? folder : undefined;
}
