import { readAttachment } from '../boxes/attachment.js';
import { AGENT_MESSAGE, AGENT_RESPONSE, type ChatBox, type NewBox, USER_MESSAGE, WEB_SEARCH } from '../boxes/box.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { readCheckpoint } from '../boxes/checkpoint.js';
import { isInsideScript, readScriptStart } from '../boxes/script-boxes.js';
import { readToolBox } from '../boxes/tool-boxes.js';
import type { ToolBox } from '../boxes/tool-fields.js';
import type { Call } from './call.js';
import { CallTable } from './call-table.js';
import type { Change, Entry } from './change.js';
import type { BoxEvent, ConversationEvent, ConversationStatus, StatusChange } from './events.js';
import { applyOutputChange } from './output-change.js';
import { ChangingStatus } from './status-change.js';

/**
 * Turns a conversation's events into what a screen shows. Give each event to `apply`. A screen that redraws then reads
 * the properties, and a screen that only appends prints the changes that `apply` returns.
 *
 * The view reads no clock and does no I/O. The view changes in place, so an event costs the same however long the
 * history is.
 */
export class ConversationView {
  #boxes: ChatBox[] = [];
  #entries: Entry[] = [];
  #calls = new CallTable();
  #lastBoxId: number;
  #draft = '';
  #reasoning = '';
  #status: ChangingStatus | undefined;

  /**
   * Makes an empty view. If you give `after` to `events`, to leave out the start of the history, give the same `after`
   * here.
   */
  constructor({ after = 0 }: { readonly after?: number } = {}) {
    this.#lastBoxId = after;
  }

  /** The ID of the newest box. Pass it as `after` to `events`, so that a new stream continues this view. */
  get lastBoxId(): number {
    return this.#lastBoxId;
  }

  /**
   * The ID of the oldest box, or undefined while the view has no box. Pass it as `before` to `history`, to get the page
   * for `prepend`. At 1, there is no earlier page.
   */
  get firstBoxId(): number | undefined {
    return this.#boxes[0]?.id;
  }

  /** Every box that the view has been given, oldest first. */
  get boxes(): readonly ChatBox[] {
    return this.#boxes;
  }

  /**
   * The boxes to show, oldest first. The list grows at its end, and by `prepend` at its start. A `reset` event empties
   * the list.
   */
  get entries(): readonly Entry[] {
    return this.#entries;
  }

  /** Every call that the view knows, by call ID. That includes the calls that scripts have made. */
  get calls(): ReadonlyMap<ToolCallId, Call> {
    return this.#calls.all;
  }

  /**
   * The calls to show as unfinished. First come the model's calls that are open or whose result is still queued. Then
   * come the calls of scripts that wait for a person or have outlived their script, and the calls of sub-agents that
   * wait for a person.
   */
  get pendingCalls(): ReadonlySet<Call> {
    return this.#calls.pending;
  }

  /** The text that the model has written so far of its next Agent Response. */
  get draft(): string {
    return this.#draft;
  }

  /** The model's summary of its reasoning towards the next Agent Response. */
  get reasoning(): string {
    return this.#reasoning;
  }

  /**
   * The conversation's latest status. It is undefined until the first stream has given the stored boxes and the present
   * state.
   */
  get status(): ConversationStatus | undefined {
    return this.#status?.whole;
  }

  /**
   * The same status, for a reader that looks at it after every change. Unlike `status`, it builds no list.
   * @internal
   */
  get changingStatus(): ChangingStatus | undefined {
    return this.#status;
  }

  /**
   * Applies the next event, and returns what is new. An event of an unknown type changes nothing, and neither does a
   * box that the view already has. A `reset` event empties the view.
   */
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
      case 'outputChange':
        return this.#calls.setOutput(
          event.callId,
          applyOutputChange(this.calls.get(event.callId)?.output ?? '', event),
        );
      case 'approval':
      case 'question':
        return this.#calls.ask(event);
      case 'status':
        return this.#setStatus(event.status);
      case 'statusChange':
        return this.#changeStatus(event);
      case 'reset':
        return this.#reset();
      default:
        return [];
    }
  }

  /**
   * Puts a page of `history` in front of the view's boxes, and returns the page's entries. A call whose start the view
   * had missed gets its missing fields. Boxes that the view already has are skipped, and so is a page that would leave
   * a gap.
   */
  prepend(page: readonly BoxEvent[]): Entry[] {
    const boxes: ChatBox[] = [];
    const entries: Entry[] = [];
    if (this.#lastBoxId === 0) this.#lastBoxId = page.at(-1)?.box.id ?? 0;
    const first = this.firstBoxId ?? this.#lastBoxId + 1;
    for (const event of page.toReversed()) {
      if (event.box.id !== first - boxes.length - 1) continue;
      boxes.push(event.box);
      const tool = readToolBox(event.box);
      if (tool?.kind === 'result') this.#calls.end(tool, event.time.from);
      if (tool?.kind === 'message') this.#calls.addEarlierProgress(tool);
      const entry = tool?.kind === 'message' ? undefined : this.#entryOf(event, tool);
      if (entry) entries.push(entry);
    }
    this.#boxes = boxes.reverse().concat(this.#boxes);
    this.#entries = entries.reverse().concat(this.#entries);
    return entries;
  }

  /**
   * Returns the entries of a page of `history` that lies further back than `prepend` has come, to show until `prepend`
   * gets there. A call is left out if it may have ended in the boxes between.
   *
   * Each call of a script stores two boxes, so many pages in a row may bring no entry. To show the conversation sooner,
   * peek at the page that ends with the box `script.boxId`.
   */
  peek(page: readonly BoxEvent[]): Entry[] {
    const first = this.firstBoxId ?? this.#lastBoxId + 1;
    const earlier = page.filter(({ box }) => box.id < first);
    return new ConversationView().prepend(earlier).flatMap((entry): Entry | Entry[] => {
      if (entry.kind !== 'call' || entry.call.result) return entry;
      const { callId, startedAt } = entry.call;
      const tool = readToolBox(entry.box);
      const isKnown = this.calls.get(callId)?.result !== undefined || this.#status?.calls.has(callId);
      return isKnown && tool?.kind === 'call' ? { ...entry, call: this.#calls.start(tool, startedAt) } : [];
    });
  }

  /**
   * Prepares the view for a new stream, `events({ after: view.lastBoxId })`. The view drops the draft and the outputs,
   * which the new stream gives again from their start. A client's own reconnection needs no call of this method.
   */
  resume(): Change[] {
    this.#calls.dropOutputs();
    return this.#endDraft('');
  }

  #reset(): Change[] {
    this.#boxes = [];
    this.#entries = [];
    this.#calls = new CallTable();
    this.#lastBoxId = 0;
    this.#status = undefined;
    return this.#endDraft('');
  }

  #addBox(event: BoxEvent): Change[] {
    const { box, time } = event;
    this.#lastBoxId = box.id;
    this.#boxes.push(box);
    const tool = readToolBox(box);
    if (tool?.kind === 'message') return this.#calls.addProgress(tool);
    const changes = tool?.kind === 'result' ? this.#calls.end(tool, time.from) : [];
    if (box.type === AGENT_RESPONSE) changes.push(...this.#endDraft(box.contents.trim() && box.contents));
    const entry = this.#entryOf(event, tool);
    if (!entry) return changes;
    this.#entries.push(entry);
    return [...changes, { type: 'entry', entry }];
  }

  #entryOf({ box, time }: BoxEvent, tool: Exclude<ToolBox, { kind: 'message' }> | undefined): Entry | undefined {
    const common = { box, at: time.from };
    if (isInsideScript(box)) return void this.#addInsideScript(box, tool, time.from, box.id);
    if (tool?.kind === 'call') return { ...common, kind: 'call', call: this.#calls.start(tool, time.to) };
    if (tool) return { ...common, kind: 'result', ...this.#calls.close(tool, box.id, time.from) };
    const file = readAttachment(box);
    if (file) {
      const call = file.callId === undefined ? undefined : this.#calls.addFile(file.callId, { boxId: box.id, file });
      return { ...common, kind: 'file', file, call };
    }
    const checkpoint = readCheckpoint(box);
    if (checkpoint) return { ...common, kind: 'checkpoint', checkpoint };
    return box.contents.trim() ? { ...common, kind: kindOfText(box) } : undefined;
  }

  /** `boxId` is absent while the box is queued. */
  #addInsideScript(box: NewBox, tool: ToolBox | undefined, at: number, boxId?: number): void {
    if (tool?.kind === 'call') this.#calls.start(tool, at);
    if (tool?.kind === 'result' && boxId !== undefined) this.#calls.close(tool, boxId, at);
    if (tool) return;
    const start = readScriptStart(box);
    if (start) this.#calls.startScript(start);
    const file = readAttachment(box);
    if (file?.callId !== undefined && boxId !== undefined) this.#calls.addFile(file.callId, { boxId, file });
  }

  /** Queued messages from the user are left to the status, which lists them. */
  #addQueued(box: NewBox, at: number): Change[] {
    const tool = readToolBox(box);
    if (tool?.kind === 'message') return this.#calls.addProgress(tool);
    if (isInsideScript(box)) this.#addInsideScript(box, tool, at);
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
