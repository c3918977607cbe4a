import type { ToolCallId } from '../../boxes/call-id.js';
import { readFileReference } from '../../store/files.js';
import type { Store, TimedBox } from '../../store/store.js';
import type { BoxEvent, ConversationEvent, ConversationStatus } from '../../view/events.js';
import type { EventOptions, HistoryOptions } from '../../view/interface/options.js';
import { latestOutput, outputChange } from '../../view/output-change.js';
import { statusChange } from '../../view/status-change.js';
import { HistoryArguments, parseArgument } from '../shared/arguments.js';
import { pagesOf, readBoxes, withFile } from '../shared/pages.js';
import type { Reader } from './reader.js';

interface Source {
  readonly store: Store;
  readonly id: string;
  /** The live events. */
  readonly reader: Reader;
  /** How many boxes were stored when the reader began. */
  readonly stored: number;
  /** Whether the conversation is deleted or the runtime closed, so that a failed read is no error. */
  hasEnded(): boolean;
}

export function boxEvent({ box, time }: TimedBox): BoxEvent {
  return { type: 'box', box, time };
}

/** The stored boxes just before `before`, oldest first, of a history that has `boxCount`. */
export async function historyPage(
  store: Store,
  id: string,
  boxCount: number,
  options: HistoryOptions,
): Promise<BoxEvent[]> {
  const { before = Infinity, limit } = parseArgument('options', HistoryArguments, options);
  const through = Math.min(boxCount, before - 1);
  const page: BoxEvent[] = [];
  for (const stored of await readBoxes(store, id, Math.max(0, through - limit), through))
    page.push(await wholeBoxEvent(store, id, stored));
  return page;
}

async function wholeBoxEvent(store: Store, id: string, { box, time }: TimedBox): Promise<BoxEvent> {
  return boxEvent({ box: readFileReference(box) ? await withFile(store, id, box) : box, time });
}

/** One reader's events: the stored boxes, then the live events. A picture is read only when its box is given out. */
export async function* eventStream(
  source: Source,
  { after = 0, last = Infinity, signal, changes }: EventOptions,
): AsyncGenerator<ConversationEvent> {
  const { store, id, reader } = source;
  let shown: ConversationStatus | undefined;
  const outputs = new Map<ToolCallId, string>();
  try {
    for await (const page of pagesOf(store, id, Math.max(after, source.stored - last), source.stored)) {
      for (const stored of page) {
        if (signal?.aborted) return;
        yield await wholeBoxEvent(store, id, stored);
      }
    }
    for (let event = await reader.next(); event; event = await reader.next()) {
      if (event.type === 'box' && event.box.id <= after) continue;
      if ('box' in event && readFileReference(event.box)) {
        yield { ...event, box: await withFile(store, id, event.box) } as ConversationEvent;
      } else if (event.type === 'status' && changes) {
        yield shown ? { type: 'statusChange', ...statusChange(shown, event.status) } : event;
        shown = event.status;
        const open = new Set(shown.calls.map(({ callId }) => callId));
        for (const callId of outputs.keys()) if (!open.has(callId)) outputs.delete(callId);
      } else if (event.type === 'output' && changes) {
        const { callId, text } = event;
        const before = outputs.get(callId);
        outputs.set(callId, text);
        yield before === undefined ? event : { type: 'outputChange', callId, ...outputChange(before, text) };
      } else if (event.type === 'output') {
        yield { ...event, text: latestOutput(event.text) };
      } else {
        yield event;
      }
    }
  } catch (error) {
    if (!source.hasEnded()) throw error;
  } finally {
    reader.abandon();
  }
}
