import { readAttachment } from '../boxes/attachment.js';
import { AGENT_MESSAGE, AGENT_RESPONSE, type ChatBox, type NewBox, USER_MESSAGE, WEB_SEARCH } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { readCheckpoint } from '../boxes/checkpoint.js';
import { readToolBox } from '../boxes/tool-boxes.js';
import type { Call } from './call.js';
import { CallTable } from './call-table.js';
import type { Change, Entry } from './change.js';
import type { ConversationEvent, ConversationStatus, StatusChange } from './events.js';
import { ChangingStatus } from './status-change.js';

type BoxEvent = Extract<ConversationEvent, { type: 'box' }>;

/**
 * What a screen shows of a conversation, reduced from its events. It depends on nothing but what `apply` is given: it
 * reads no clock and does no I/O. It changes in place, so an event costs the same however long the history is.
 *
 * A screen that redraws reads the properties. One that only appends prints the changes that `apply` returns.
 */
export class ConversationView {
  readonly #boxes: ChatBox[] = [];
  readonly #entries: Entry[] = [];
  readonly #calls = new CallTable();
  #lastBoxId: number;
  #draft = '';
  #reasoning = '';
  #status: ChangingStatus | undefined;

  /** `after` is the value given to `events`, for a view that leaves out the start of the history. */
  constructor({ after = 0 }: { readonly after?: number } = {}) {
    this.#lastBoxId = after;
  }

  /** The `after` from which a new stream continues this view. */
  get lastBoxId(): number {
    return this.#lastBoxId;
  }

  get boxes(): readonly ChatBox[] {
    return this.#boxes;
  }

  /** Oldest first. The list only grows at its end. */
  get entries(): readonly Entry[] {
    return this.#entries;
  }

  get calls(): ReadonlyMap<ToolCallId, Call> {
    return this.#calls.all;
  }

  /** The calls that are open or whose result is still queued, then the children's calls that await approval. */
  get pendingCalls(): ReadonlySet<Call> {
    return this.#calls.pending;
  }

  /** The text of the next Agent Response so far. */
  get draft(): string {
    return this.#draft;
  }

  /** The model's summary of its reasoning towards the next Agent Response. */
  get reasoning(): string {
    return this.#reasoning;
  }

  /** Undefined until the first stream has given the stored boxes and the present state. */
  get status(): ConversationStatus | undefined {
    return this.#status?.whole;
  }

  /** Takes the next event. One of an unknown type, or a box that the view already has, changes nothing. */
  apply(event: ConversationEvent): Change[] {
    switch (event.type) {
      case 'box':
        return event.box.id > this.#lastBoxId ? this.#addBox(event) : [];
      case 'queued':
        return this.#addQueued(event.box, event.at);
      case 'delta':
        this.#draft += event.text;
        return [{ type: 'draft', text: event.text }];
      case 'reasoning':
        this.#reasoning += event.text;
        return [];
      case 'discard':
        return this.#endDraft('');
      case 'output':
        return this.#calls.setOutput(event.callId, event.text);
      case 'approval':
        return this.#calls.ask(event);
      case 'status':
        return this.#setStatus(event.status);
      case 'statusChange':
        return this.#changeStatus(event);
      default:
        return [];
    }
  }

  /**
   * Prepares for a new stream, `events({ after: view.lastBoxId })`, by dropping what is not stored: that stream gives it
   * again from its start. From the stream's first status on, the view is as if it had never been cut off.
   */
  resume(): Change[] {
    this.#calls.dropOutputs();
    return this.#endDraft('');
  }

  #addBox({ box, time }: BoxEvent): Change[] {
    this.#lastBoxId = box.id;
    this.#boxes.push(box);
    const common = { box, at: time.from };
    const tool = readToolBox(box);
    if (tool?.kind === 'message') return this.#calls.addProgress(tool);
    if (tool?.kind === 'call') return [this.#add({ ...common, kind: 'call', call: this.#calls.start(tool, time.to) })];
    if (tool) {
      const ended = this.#calls.end(tool, time.from);
      return [...ended, this.#add({ ...common, kind: 'result', ...this.#calls.close(tool, time.from) })];
    }
    const file = readAttachment(box);
    if (file) {
      const call = file.callId === undefined ? undefined : this.#calls.addFile(file.callId, { boxId: box.id, file });
      return [this.#add({ ...common, kind: 'file', file, call })];
    }
    const checkpoint = readCheckpoint(box);
    if (checkpoint) return [this.#add({ ...common, kind: 'checkpoint', checkpoint })];
    const text = box.contents.trim() && box.contents;
    const changes = box.type === AGENT_RESPONSE ? this.#endDraft(text) : [];
    return text ? [...changes, this.#add({ ...common, kind: kindOfText(box) })] : changes;
  }

  #add(entry: Entry): Change {
    this.#entries.push(entry);
    return { type: 'entry', entry };
  }

  /** Queued messages from the user are left to the status, which lists them. */
  #addQueued(box: NewBox, at: number): Change[] {
    const tool = readToolBox(box);
    if (tool?.kind === 'message') return this.#calls.addProgress(tool);
    return tool?.kind === 'result' ? this.#calls.end(tool, at) : [];
  }

  #endDraft(storedText: string): Change[] {
    const kept = storedText.startsWith(this.#draft);
    this.#draft = '';
    this.#reasoning = '';
    return kept ? [] : [{ type: 'discard' }];
  }

  #setStatus(status: ConversationStatus): Change[] {
    const before = this.#status;
    this.#status = new ChangingStatus(status);
    const touched = [...this.#status.calls.keys(), ...(before?.calls.keys() ?? [])];
    return [...newFailures(before?.fields, status), ...this.#calls.followStatus(this.#status.calls, touched)];
  }

  #changeStatus(change: StatusChange): Change[] {
    if (!this.#status) return [];
    const failures = newFailures(this.#status.fields, change.status);
    this.#status.apply(change);
    const touched = [...change.calls.changed.map(({ callId }) => callId), ...change.calls.ended];
    return [...failures, ...this.#calls.followStatus(this.#status.calls, touched)];
  }
}

function newFailures(before: StatusChange['status'] | undefined, { stall, retry }: StatusChange['status']): Change[] {
  const changes: Change[] = [];
  if (stall && stall.message !== before?.stall?.message) changes.push({ type: 'stall', stall });
  if (retry && retry.at !== before?.retry?.at) changes.push({ type: 'retry', retry });
  return changes;
}

function kindOfText({ type }: ChatBox): 'user' | 'agent' | 'search' | 'note' {
  if (type === WEB_SEARCH) return 'search';
  if (type === USER_MESSAGE) return 'user';
  return type === AGENT_RESPONSE || type === AGENT_MESSAGE ? 'agent' : 'note';
}
