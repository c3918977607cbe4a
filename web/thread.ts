import type { BoxTime, ChatBox, ConversationEvent, ConversationStatus, NewBox, ToolCallId } from '../src/index.js';
import {
  AGENT_MESSAGE,
  AGENT_RESPONSE,
  readAttachment,
  readToolBox,
  type StoredAttachment,
  type ToolOutcome,
  USER_MESSAGE,
} from '../src/state/index.js';
import { Activity } from './activity.js';

export interface Call {
  readonly callId: ToolCallId;
  readonly name: string;
  readonly arguments: string;
  /** Its place among the thread's entries. */
  readonly entry: number;
  readonly startedAt: number;
  readonly progress: string[];
  readonly files: { readonly boxId: number; readonly file: StoredAttachment }[];
  output?: string;
  result?: ToolOutcome & { readonly at: number };
}

/** One row of the transcript. */
export type Entry =
  | { readonly kind: 'user' | 'agent' | 'note'; readonly box: ChatBox; readonly at: number }
  | { readonly kind: 'file'; readonly box: ChatBox; readonly file: StoredAttachment }
  | { readonly kind: 'call'; readonly call: Call }
  /** Marks where a result came, when the talk has moved on since its call. */
  | { readonly kind: 'return'; readonly call: Call };

/** A conversation as the page shows it. It is folded from events in place, so an event costs the same at any length. */
export class Thread {
  readonly boxes: ChatBox[] = [];
  readonly entries: Entry[] = [];
  readonly calls = new Map<ToolCallId, Call>();
  readonly activity = new Activity();
  /** The first one comes after the stored boxes, so until then the thread is still loading. */
  status: ConversationStatus | undefined;
  /** When it last left a stall, which no box records. */
  retriedAt = 0;
  draft = '';
  lastReply = '';
  #lastTalk = -1;

  apply(event: ConversationEvent, now: number): void {
    if (event.type === 'box') this.#add(event.box, event.time);
    else if (event.type === 'queued') this.#updateCall(event.box, now);
    else if (event.type === 'delta') this.draft += event.text;
    else if (event.type === 'discard') this.draft = '';
    else if (event.type === 'status') this.#setStatus(event.status, now);
    else if (event.type === 'output') Object.assign(this.calls.get(event.callId) ?? {}, { output: event.text });
  }

  #setStatus(status: ConversationStatus, now: number): void {
    if (status.state === 'running' && this.status?.state === 'stalled') this.retriedAt = now;
    this.status = status;
  }

  #add(box: ChatBox, time: BoxTime): void {
    this.boxes.push(box);
    this.activity.addBox(box, time);
    if (box.type === AGENT_RESPONSE) this.draft = '';
    const entry = this.#entryOf(box, time);
    if (!entry) return;
    if (entry.kind !== 'call' && entry.kind !== 'return') this.#lastTalk = this.entries.length;
    if (entry.kind === 'agent') this.lastReply = box.contents;
    this.entries.push(entry);
  }

  #entryOf(box: ChatBox, time: BoxTime): Entry | undefined {
    const tool = readToolBox(box);
    if (tool?.kind === 'call') {
      const call = { ...tool, entry: this.entries.length, startedAt: time.to, progress: [], files: [] };
      this.calls.set(tool.callId, call);
      this.activity.addCall(call);
      return { kind: 'call', call };
    }
    if (tool) {
      const call = this.#updateCall(box, time.from);
      return call && tool.kind === 'result' && call.entry < this.#lastTalk ? { kind: 'return', call } : undefined;
    }
    const file = readAttachment(box);
    if (file) {
      const call = this.calls.get(file.callId ?? '');
      call?.files.push({ boxId: box.id, file });
      return call ? undefined : { kind: 'file', box, file };
    }
    if (!box.contents.trim()) return undefined;
    const fromAgent = box.type === AGENT_RESPONSE || box.type === AGENT_MESSAGE;
    return { kind: fromAgent ? 'agent' : box.type === USER_MESSAGE ? 'user' : 'note', box, at: time.from };
  }

  /** A box may come twice, first queued and then in history, so each write here is safe to repeat. */
  #updateCall(box: NewBox, at: number): Call | undefined {
    const tool = readToolBox(box);
    const call = tool && this.calls.get(tool.callId);
    if (call && tool.kind === 'message') call.progress[tool.index - 1] = tool.message;
    if (call && tool.kind === 'result') call.result = { status: tool.status, text: tool.text, at };
    return call;
  }
}

export type CallState = 'running' | 'asking' | 'ok' | 'error';

export function stateOf({ callId, result }: Call, status: ConversationStatus): CallState {
  if (result) return result.status;
  return status.calls.some((open) => open.callId === callId && open.approval) ? 'asking' : 'running';
}
