import type { FileUIPart, UIMessage } from 'ai';
import { MeanwhileError } from '../base/errors.js';
import { isToolPart, lastQuestionOf, repeatOf } from './parts.js';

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

export interface Decision {
  /** That of the request, as `addToolApprovalResponse` was given it. */
  readonly id: string;
  readonly callId: string;
  /** Which of the call's requests the user saw. */
  readonly repeat: number;
  readonly approved: boolean;
  readonly reason?: string;
  /** It is for all of a script's calls to the tool. */
  readonly all?: boolean;
}

/** What the user has said to a request for approval, or to a question. */
export type Answer =
  | Decision
  | {
      readonly callId: string;
      readonly repeat: number;
      readonly outcome: { readonly result: unknown } | { readonly error: string };
    };

/** What `addToolApprovalResponse` and `addToolOutput` have put in the messages. */
export function answersIn(messages: readonly UIMessage[]): Answer[] {
  const parts = messages.flatMap(({ parts }) => parts.filter(isToolPart));
  // A call can have a part in two messages. The later one has the question, and `addToolOutput` writes to the first.
  const questions = new Map(parts.filter(lastQuestionOf).map((part) => [part.toolCallId, lastQuestionOf(part)]));
  return parts.flatMap((part): Answer | [] => {
    const callId = part.toolCallId;
    if (part.state === 'approval-responded') return { ...part.approval, callId, repeat: repeatOf(part) };
    if (!questions.has(callId)) return [];
    const repeat = questions.get(callId)?.repeat ?? 0;
    if (part.state === 'output-error') return { callId, repeat, outcome: { error: part.errorText } };
    return part.state === 'output-available' && !part.preliminary
      ? { callId, repeat, outcome: { result: part.output } }
      : [];
  });
}
