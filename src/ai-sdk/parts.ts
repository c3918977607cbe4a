import type { FileUIPart, JSONValue, ToolUIPart, UIMessage, UIMessageChunk } from 'ai';
import { withLargeIntegersQuoted } from '../base/json-text.js';
import type { StoredAttachment } from '../boxes/attachment.js';
import type { Question } from '../boxes/question.js';
import { type Call, type CallResult, endingLabel, resultText } from '../view/index.js';
import { latestOutput } from '../view/output-change.js';
import { scriptSummary } from '../view/script-summary.js';

export type Part = UIMessage['parts'][number];
export type WrittenPart = Extract<Part, { type: 'text' | 'reasoning' }>;

/** How many of a running script's calls its output lists. */
const SCRIPT_CALLS = 10;

export const DISCARDED = { meanwhile: { discarded: true } };

/**
 * Whether the part is text from a turn that failed or was cut off. A stream cannot take a part back, so render nothing
 * for such a part.
 */
export function isDiscarded(part: Part): boolean {
  return (part.type === 'text' || part.type === 'reasoning') && part.providerMetadata?.meanwhile?.discarded === true;
}

/** Returns the `toolCallId` of the script that made this part's call, or undefined if no script made the call. */
export function scriptOf(part: Part): string | undefined {
  const script = isToolPart(part) ? part.callProviderMetadata?.meanwhile?.script : undefined;
  return typeof script === 'string' ? script : undefined;
}

/**
 * Returns the question that this part's call is asking, or undefined if the call asks none. A script's or a sub-agent's
 * question has a part of its own too.
 *
 * Answer with `addToolOutput({ tool: 'ask_user', toolCallId: part.toolCallId, output })`. To decline, give `state:
 * 'output-error'` and an `errorText` instead. An answer that is refused sets the chat's `error`, and the question comes
 * back.
 */
export function questionOf(part: Part): Question | undefined {
  return isToolPart(part) && part.state === 'input-available' ? lastQuestionOf(part) : undefined;
}

/** It is still there once `addToolOutput` has put an answer in the part. */
export function lastQuestionOf(part: ToolUIPart): Question | undefined {
  return part.callProviderMetadata?.meanwhile?.question as Question | undefined;
}

/** How many requests for approval the part's call had made before the one that the part shows. */
export function repeatOf(part: ToolUIPart): number {
  return Number(part.callProviderMetadata?.meanwhile?.repeat ?? 0);
}

export function filePartOf(file: StoredAttachment): FileUIPart {
  const url =
    file.kind === 'image'
      ? `data:${file.mediaType};base64,${file.base64}`
      : `data:text/plain;charset=utf-8,${encodeURIComponent(file.text.toWellFormed())}`;
  return { type: 'file', filename: file.name, mediaType: file.kind === 'image' ? file.mediaType : 'text/plain', url };
}

/** `before` is the call's part until now, which alone has the input of a child's call once that is decided. */
export function toolPartOf(call: Call, before?: ToolUIPart): ToolUIPart {
  const { callId: id, result, approval, question, conversationId, parent, script } = call;
  const input = inputOf(approval?.arguments ?? call.arguments) ?? before?.input ?? (question && {});
  const repeat = approval?.repeat;
  const meanwhile = {
    ...(parent && { script: parent }),
    ...(question && { question: question as unknown as JSONValue }),
    ...(repeat && { repeat }),
  };
  // `useChat` keeps the last metadata that it was sent, so only an empty one takes a question away.
  const origin =
    parent || question || repeat || before?.callProviderMetadata ? { callProviderMetadata: { meanwhile } } : {};
  const common = { type: `tool-${call.name}`, toolCallId: id, input, providerExecuted: true, ...origin } as const;
  if (result?.ending === 'denied') {
    return { ...common, state: 'output-denied', approval: { id, approved: false, reason: result.decision?.reason } };
  }
  if (result?.status === 'error') return { ...common, state: 'output-error', errorText: errorTextOf(result) };
  if (result) return { ...common, state: 'output-available', output: result.text };
  if (approval) {
    // `useChat` finds the part that a decision is for by this ID, so each request of a call has its own.
    const request = { id: repeat ? `${id}#${repeat}` : id, descriptor: descriptorOf(approval) };
    return { ...common, state: 'approval-requested', approval: request };
  }
  if (question) return { ...common, state: 'input-available' };
  if (conversationId !== undefined) {
    return { ...common, state: 'output-available', output: `Its outcome is in the conversation ${conversationId}.` };
  }
  const latest = call.output === undefined ? call.progress.at(-1) : latestOutput(call.output);
  const output = script ? [scriptSummary(script, SCRIPT_CALLS), latest].filter(Boolean).join('\n\n') : latest;
  if (output === undefined) return { ...common, state: 'input-available' };
  return { ...common, state: 'output-available', output, preliminary: true };
}

/** The part has one state for every ending but a success or a denial, so its text says which one it was. */
function errorTextOf(result: CallResult): string {
  return result.ending === 'failed'
    ? result.text
    : [endingLabel(result), resultText(result)].filter(Boolean).join('\n');
}

/** A call that asks again says why in its preview's text. */
function descriptorOf({ preview, parsed }: NonNullable<Call['approval']>) {
  if (parsed === undefined) return preview;
  return {
    ...preview,
    text: [`Its tool has changed, and now reads the input as ${parsed}`, preview?.text].filter(Boolean).join('\n'),
  };
}

/** A malformed call's arguments are not JSON, and stay text. */
function inputOf(json: string | undefined): unknown {
  try {
    return json === undefined ? undefined : JSON.parse(withLargeIntegersQuoted(json));
  } catch {
    return json;
  }
}

export function isToolPart(part: Part): part is ToolUIPart {
  return part.type.startsWith('tool-');
}

/** What tells a part's open request for approval or question, if it has one, from any other. */
export function requestIn(part: Part): string | undefined {
  if (!isToolPart(part)) return undefined;
  const request =
    part.state === 'approval-requested' ? [part.approval.id, part.input, part.approval.descriptor] : questionOf(part);
  return request && JSON.stringify([part.toolCallId, request]);
}

/** The chunks that add a part to a message. A part's place in its message is its ID in the stream. */
export function chunksOf(part: Part, index: number): UIMessageChunk[] {
  if (isToolPart(part)) return toolChunks(part, true);
  if (part.type === 'file') return [{ type: 'file', url: part.url, mediaType: part.mediaType }];
  if ('data' in part) return [{ ...part }];
  if (part.type !== 'text' && part.type !== 'reasoning') return [];
  const id = `${index}`;
  const chunks: UIMessageChunk[] = [
    { type: `${part.type}-start`, id },
    { type: `${part.type}-delta`, id, delta: part.text },
  ];
  return part.state === 'done' ? [...chunks, { type: `${part.type}-end`, id }] : chunks;
}

/** The chunks that bring a call's part to its present state. Sending the input again clears an earlier output. */
export function toolChunks(part: ToolUIPart, isNew = false): UIMessageChunk[] {
  const { type, toolCallId, input, callProviderMetadata: providerMetadata } = part;
  const toolName = type.slice('tool-'.length);
  const called = {
    type: 'tool-input-available',
    toolCallId,
    toolName,
    input,
    providerExecuted: true,
    ...(providerMetadata && { providerMetadata }),
  } as const;
  const asked = { type: 'tool-approval-request', toolCallId, approvalId: toolCallId } as const;
  const start = isNew ? [called] : [];
  switch (part.state) {
    case 'approval-requested':
      return [called, { ...asked, approvalId: part.approval.id, approvalDescriptor: part.approval.descriptor }];
    case 'output-denied':
      return [...(isNew ? [called, asked] : []), { type: 'tool-output-denied', toolCallId }];
    case 'output-error':
      return [...start, { type: 'tool-output-error', toolCallId, errorText: part.errorText }];
    case 'output-available':
      return [
        ...start,
        { type: 'tool-output-available', toolCallId, output: part.output, preliminary: part.preliminary },
      ];
    default:
      return [called];
  }
}
