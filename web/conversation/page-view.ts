import { AGENT_RESPONSE, TOOL_RESULT } from '../../src/boxes/box.js';
import { isInsideScript, readScriptToolBox } from '../../src/boxes/script-boxes.js';
import { readToolBox } from '../../src/boxes/tool-boxes.js';
import type { ConversationEvent, ConversationStatus, HistoryOptions, ToolCallId } from '../../src/index.js';
import type { BoxEvent } from '../../src/view/events.js';
import { ConversationView, type Entry, isThinking } from '../../src/view/index.js';
import { Queue } from '../compose/queue.js';
import { Stretches } from '../timeline/stretches.js';
import type { PagedHistory } from '../ui/scroller/use-earlier.js';
import { serverNow } from '../ui/server-clock.js';

/** How many boxes a conversation opens with, and the fewest that are loaded at a time. */
const PAGE_BOXES = 200;
/** The most that the server gives at a time. */
const MAX_PAGE_BOXES = 1000;

interface Source {
  readonly id: string;
  readonly boxCount: number;
  readonly history: (options: HistoryOptions) => Promise<BoxEvent[]>;
  /** Called when earlier boxes have loaded. */
  readonly onEarlier: () => void;
}

/**
 * A conversation's view, with how the page arranges it: the rows of the transcript and the stretches of the timeline. It
 * starts with the newest boxes, and always reaches to the end, so that it knows how each of its calls ended.
 */
export class PageView implements PagedHistory {
  readonly id: string;
  readonly view: ConversationView;
  readonly stretches = new Stretches();
  readonly queue = new Queue();
  /** The entries that have a row. A call's card shows its files and its result. */
  rows: Entry[] = [];
  /** When the model last started again after a failed turn. No box records this. */
  retriedAt = 0;
  lastReply = '';
  readonly #source: Source;
  #hasRow = rowFilter();
  /** The order in which the stream has given Agent Responses, by box. */
  readonly #responses = new Map<number, number>();
  /** The entries up to a script's own box, while the boxes of its calls are still loading. */
  #peeked: readonly Entry[] = [];
  #failed = false;
  #loading: Promise<void> | undefined;

  constructor(source: Source) {
    this.id = source.id;
    this.view = new ConversationView({ after: Math.max(0, source.boxCount - PAGE_BOXES) });
    this.#source = source;
  }

  get firstBoxId(): number {
    return this.view.firstBoxId ?? 1;
  }

  get firstShownBoxId(): number {
    return this.#peeked[0]?.box.id ?? this.firstBoxId;
  }

  apply(event: ConversationEvent): void {
    if (event.type === 'status' || event.type === 'statusChange') this.#noteRetry(event.status);
    if (event.type === 'box') {
      this.stretches.addBox(event.box, event.time);
      if (event.box.type === AGENT_RESPONSE) this.#responses.set(event.box.id, this.#responses.size);
    }
    this.queue.apply(event);
    for (const change of this.#applyKeepingOutput(event)) {
      if (change.type !== 'entry') continue;
      const { entry } = change;
      if (entry.kind === 'call') this.stretches.addCall(entry.call);
      if (entry.kind === 'agent') this.lastReply = entry.box.contents;
      if (this.#hasRow(entry)) this.rows.push(entry);
    }
  }

  /** Prepares for a new stream, which gives again what is not in history. */
  resume(): void {
    this.view.resume();
    this.queue.clear();
  }

  loadTowards(boxId: number): Promise<void> {
    this.#loading ??= this.#load(boxId).finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  /** What tells an entry's row, or else the draft's, from the others. A reply keeps its draft's key, and so its elements. */
  keyOf(entry: Entry | undefined): string | number {
    if (!entry) return `reply ${this.#responses.size}`;
    const order = this.#responses.get(entry.box.id);
    return order === undefined ? entry.box.id : `reply ${order}`;
  }

  /** The box of a call of the model's that is open or loaded. */
  boxOf(callId: ToolCallId): number | undefined {
    const open = this.view.status?.calls.find((call) => call.callId === callId);
    return open?.boxId ?? this.rows.findLast((row) => row.kind === 'call' && row.call.callId === callId)?.box.id;
  }

  /** A crash leaves the server with an older and shorter end of a call's output than this page has shown. */
  #applyKeepingOutput(event: ConversationEvent) {
    const tool = 'box' in event && event.box.type === TOOL_RESULT ? readToolBox(event.box) : undefined;
    const call = tool && this.view.calls.get(tool.callId);
    const output = call?.output;
    const changes = this.view.apply(event);
    if (output && call?.result?.ending === 'unknown') Object.assign(call.result, { output });
    return changes;
  }

  #noteRetry(status: Pick<ConversationStatus, 'state' | 'stall' | 'retry'>): void {
    if (this.#failed && isThinking(status)) this.retriedAt = serverNow();
    this.#failed = Boolean(status.stall ?? status.retry);
  }

  /** The boxes of a script's calls fill no rows, and there can be tens of thousands, so what comes before them is shown first. */
  async #load(boxId: number): Promise<void> {
    const { history } = this.#source;
    const before = this.firstBoxId;
    const through = this.#scriptBoxId();
    if (through !== undefined && before - through > MAX_PAGE_BOXES && this.#peeked.length === 0) {
      this.#peeked = this.view.peek(await history({ before: through + 1, limit: PAGE_BOXES }));
      this.#arrange();
    }
    const target = Math.min(boxId, this.firstShownBoxId, through === undefined ? boxId : through - PAGE_BOXES);
    this.#prepend(await history({ before, limit: Math.min(MAX_PAGE_BOXES, Math.max(PAGE_BOXES, before - target)) }));
  }

  /** The Tool Call box of the script among whose boxes the loaded history begins, if it does. */
  #scriptBoxId(): number | undefined {
    for (const box of this.view.boxes) {
      if (!isInsideScript(box)) break;
      const tool = readScriptToolBox(box);
      // An imported box can name any number.
      if (tool && Number.isInteger(tool.scriptBoxId) && tool.scriptBoxId > 0) return tool.scriptBoxId;
    }
    return undefined;
  }

  #prepend(page: readonly BoxEvent[]): void {
    const entries = new Map(this.view.prepend(page).map((entry) => [entry.box.id, entry]));
    const earlier = new Stretches();
    for (const { box, time } of page) {
      earlier.addBox(box, time);
      const entry = entries.get(box.id);
      if (entry?.kind === 'call') earlier.addCall(entry.call);
    }
    this.stretches.prepend(earlier);
    this.#arrange();
  }

  #arrange(): void {
    this.#peeked = this.#peeked.filter(({ box }) => box.id < this.firstBoxId);
    this.#hasRow = rowFilter();
    this.rows = [...this.#peeked, ...this.view.entries].filter(this.#hasRow);
    this.#source.onEarlier();
  }
}

/** Tells which entries get a row. It must be given each in turn. */
function rowFilter(): (entry: Entry) => boolean {
  const callsSinceMessage = new Set<ToolCallId>();
  return (entry) => {
    // A result needs a row of its own only when messages have come between it and its card.
    if (entry.kind === 'result') return !callsSinceMessage.has(entry.call.callId);
    // A picture that a script shows the model would be out of sight among its folded calls.
    if (entry.kind === 'file' && entry.call && entry.call.parent === undefined) return false;
    if (entry.kind === 'call') callsSinceMessage.add(entry.call.callId);
    else if (entry.kind !== 'file' || !entry.call) callsSinceMessage.clear();
    return true;
  };
}
