import type { ConversationEvent, ConversationStatus, ToolCallId } from '../../src/index.js';
import { ConversationView, type Entry, isThinking } from '../../src/view/index.js';
import { Stretches } from '../timeline/stretches.js';

/** A conversation's view, with how the page arranges it: the rows of the transcript and the stretches of the timeline. */
export class PageView {
  readonly view = new ConversationView();
  readonly stretches = new Stretches();
  /** The entries that have a row. A call's card shows its files and its result. */
  readonly rows: Entry[] = [];
  /** When the model last started again after a failed turn. No box records this. */
  retriedAt = 0;
  lastReply = '';
  readonly #callRows = new Map<ToolCallId, number>();
  #lastMessageRow = -1;
  #failed = false;

  apply(event: ConversationEvent): void {
    if (event.type === 'status' || event.type === 'statusChange') this.#noteRetry(event.status);
    if (event.type === 'box') this.stretches.addBox(event.box, event.time);
    for (const change of this.view.apply(event)) if (change.type === 'entry') this.#add(change.entry);
  }

  /** The row of a call's card. */
  rowOf(callId: ToolCallId): number | undefined {
    return this.#callRows.get(callId);
  }

  #noteRetry(status: Pick<ConversationStatus, 'state' | 'stall' | 'retry'>): void {
    if (this.#failed && isThinking(status)) this.retriedAt = Date.now();
    this.#failed = Boolean(status.stall ?? status.retry);
  }

  #add(entry: Entry): void {
    if (entry.kind === 'call') {
      this.#callRows.set(entry.call.callId, this.rows.length);
      this.stretches.addCall(entry.call);
    } else if (entry.kind === 'result') {
      // A result needs a row of its own only when messages have come between it and its card.
      if ((this.rowOf(entry.call.callId) ?? -1) > this.#lastMessageRow) return;
    } else {
      if (entry.kind === 'file' && entry.call) return;
      if (entry.kind === 'agent') this.lastReply = entry.box.contents;
      this.#lastMessageRow = this.rows.length;
    }
    this.rows.push(entry);
  }
}
