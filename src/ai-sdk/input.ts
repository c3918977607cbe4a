import type { FileUIPart, UIMessage } from 'ai';
import { MeanwhileError } from '../base/errors.js';
import { isToolPart } from './parts.js';

export function textOf({ parts }: UIMessage): string {
  return parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
}

export function attachmentsOf({ parts }: UIMessage): { name: string; data: Uint8Array }[] {
  return parts
    .filter((part) => part.type === 'file')
    .map((part, index) => ({ name: part.filename || `attachment-${index + 1}`, data: bytesOf(part) }));
}

/** Only a `data:` URL is read, so a message cannot make its sender fetch an address. `fetch` may be barred from those. */
function bytesOf({ url }: FileUIPart): Uint8Array {
  const [head] = /^data:[^,]*,/i.exec(url) ?? [];
  const problem = 'A file part must hold its file as a valid data: URL, as sendMessage({ files }) makes it.';
  if (!head) throw new MeanwhileError('invalid_argument', problem);
  try {
    const body = decodeURIComponent(url.slice(head.length));
    if (!/;base64,$/i.test(head)) return new TextEncoder().encode(body);
    const binary = atob(body);
    return new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  } catch (cause) {
    throw new MeanwhileError('invalid_argument', problem, { cause });
  }
}

export interface Answer {
  readonly callId: string;
  readonly approved: boolean;
  readonly reason?: string;
  /** It is for all of a script's calls to the tool. */
  readonly all?: boolean;
}

/** The answers that `addToolApprovalResponse` has put in the messages. */
export function decisionsIn(messages: readonly UIMessage[]): Answer[] {
  return messages
    .flatMap(({ parts }) => parts.filter(isToolPart))
    .flatMap((part) => (part.state === 'approval-responded' ? [{ ...part.approval, callId: part.toolCallId }] : []));
}
