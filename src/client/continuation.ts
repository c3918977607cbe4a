import { AGENT_RESPONSE, type NewBox } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { goesWithMessage, readMessageId } from '../boxes/message.js';
import type { ConversationEvent, ConversationStatus } from '../view/events.js';
import { applyOutputChange, latestOutput } from '../view/output-change.js';
import { ChangingStatus, statusChange } from '../view/status-change.js';
import { sumUsage, type Usage } from '../view/usage.js';

/** Makes the events of many connections, each of which opens with the whole present state, read as those of one. */
export class Continuation {
  readonly #changes: boolean;
  /** How often each input in the inbox has been announced, by its contents, until it comes as a box. */
  readonly #queued = new Map<string, number>();
  /** The keys in `#queued` of each queued message and its files, by its ID. */
  readonly #messages = new Map<string, Set<string>>();
  /** The message that the next file belongs to. */
  #messageId: string | undefined;
  /** The request for approval, or the question, that each call was last announced with. */
  readonly #asked = new Map<ToolCallId, string>();
  /** The part of `#queued` that this connection's opening has yet to repeat. */
  #repeats = new Map<string, number>();
  /** Each open call's output, for a reader that does not take changes. */
  readonly #outputs = new Map<ToolCallId, string>();
  #lastBoxId: number;
  #hasDraft = false;
  #status: ChangingStatus | undefined;
  #spent: Usage | undefined;

  /** With `changes`, the reader wants outputs after the first as changes, and otherwise whole. */
  constructor(after: number, changes: boolean) {
    this.#lastBoxId = after;
    this.#changes = changes;
  }

  get lastBoxId(): number {
    return this.#lastBoxId;
  }

  get status(): ConversationStatus | undefined {
    return this.#status?.whole;
  }

  /** A new connection begins. It gives the draft again from its start, so what the reader has of it is void. */
  begin(): ConversationEvent[] {
    this.#repeats = new Map(this.#queued);
    this.#outputs.clear();
    return this.#hasDraft ? this.take({ type: 'discard' }) : [];
  }

  /** What the reader is given for one event from the server. */
  take(event: ConversationEvent): ConversationEvent[] {
    switch (event.type) {
      case 'box':
        if (event.box.type === AGENT_RESPONSE) this.#hasDraft = false;
        if (this.#queued.size > 0) {
          const key = this.#keyOf(event.box);
          for (const counts of [this.#queued, this.#repeats]) takeOne(counts, key);
          this.#messages.delete(this.#messageId ?? '');
        }
        if (event.box.id <= this.#lastBoxId) return [];
        this.#lastBoxId = event.box.id;
        break;
      case 'queued': {
        const key = this.#keyOf(event.box);
        const id = this.#messageId;
        if (id !== undefined) this.#messages.set(id, (this.#messages.get(id) ?? new Set<string>()).add(key));
        if (takeOne(this.#repeats, key)) return [];
        this.#queued.set(key, (this.#queued.get(key) ?? 0) + 1);
        break;
      }
      case 'withdrawn':
        for (const key of this.#messages.get(event.messageId) ?? []) this.#queued.delete(key);
        this.#messages.delete(event.messageId);
        break;
      case 'delta':
      case 'reasoning':
      case 'discard':
        this.#hasDraft = event.type !== 'discard';
        break;
      case 'output':
      case 'outputChange': {
        if (this.#changes) break;
        const { callId } = event;
        const text = event.type === 'output' ? event.text : applyOutputChange(this.#outputs.get(callId) ?? '', event);
        this.#outputs.set(callId, text);
        return [{ type: 'output', callId, text: latestOutput(text) }];
      }
      case 'approval':
      case 'question': {
        const request = `${event.type} ${(event.type === 'approval' ? event : event.question).repeat}`;
        if (this.#asked.get(event.callId) === request) return [];
        this.#asked.set(event.callId, request);
        break;
      }
      case 'usage':
        this.#spent = event.total;
        break;
      case 'status':
        return this.#endOpening(event.status);
      case 'statusChange':
        if (!this.#status) return [];
        this.#status.apply(event);
        for (const callId of event.calls.ended) this.#outputs.delete(callId);
        this.#forgetDecided([...event.calls.ended, ...event.calls.changed.map(({ callId }) => callId)]);
    }
    return [event];
  }

  /** A connection has one whole status, which is the last event of its opening. */
  #endOpening(status: ConversationStatus): ConversationEvent[] {
    const before = this.status;
    const total = status.usage;
    const usage = sumUsage(total, this.#spent ?? total, -1);
    this.#spent = total;
    this.#status = new ChangingStatus(status);
    // A message that is neither in history nor queued again was withdrawn while there was no connection.
    const withdrawn = [...this.#messages]
      .filter(([, keys]) => [...keys].some((key) => this.#repeats.has(key)))
      .flatMap(([messageId]) => this.take({ type: 'withdrawn', messageId }));
    this.#repeats.clear();
    this.#forgetDecided([...this.#asked.keys()]);
    const missed: ConversationEvent[] =
      usage.inputTokens + usage.outputTokens > 0 ? [{ type: 'usage', usage, total }] : [];
    return [
      ...withdrawn,
      ...missed,
      before ? { type: 'statusChange', ...statusChange(before, status) } : { type: 'status', status },
    ];
  }

  /** It must be given the boxes in their order. */
  #keyOf(box: NewBox): string {
    // A message of an earlier release has no hidden type, and gets an ID only with its box number.
    if (!goesWithMessage(box)) this.#messageId = box.hiddenType ? readMessageId(box) : undefined;
    return `${this.#messageId}\n${box.type}\n${box.contents}`;
  }

  #forgetDecided(callIds: readonly ToolCallId[]): void {
    for (const callId of callIds) {
      const { approval, question } = this.#status?.calls.get(callId) ?? {};
      if (!approval && !question) this.#asked.delete(callId);
    }
  }
}

/** Returns false if there was none. */
function takeOne(counts: Map<string, number>, key: string): boolean {
  const count = counts.get(key) ?? 0;
  if (count > 1) counts.set(key, count - 1);
  else counts.delete(key);
  return count > 0;
}
