import { readFileReference } from '../../store/files.js';
import type { Store, TimedBox } from '../../store/store.js';
import type { ConversationEvent, ConversationStatus } from '../../view/events.js';
import { statusChange } from '../../view/status-change.js';
import { pagesOf, withFile } from '../shared/pages.js';
import type { Reader } from './reader.js';

export interface EventOptions {
  /** The last box that you already have. Defaults to 0, for the whole history. */
  readonly after?: number;
  /** Ends the iteration, without an error. */
  readonly signal?: AbortSignal;
  /** Gives each status after the first as a `statusChange`, which stays small however many calls are open. */
  readonly changes?: boolean;
}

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

export function boxEvent({ box, time }: TimedBox): ConversationEvent {
  return { type: 'box', box, time };
}

/** One reader's events: the stored boxes, then the live events. A picture is read only when its box is given out. */
export async function* eventStream(
  source: Source,
  { after = 0, signal, changes }: EventOptions,
): AsyncGenerator<ConversationEvent> {
  const { store, id, reader } = source;
  let shown: ConversationStatus | undefined;
  try {
    for await (const page of pagesOf(store, id, after, source.stored)) {
      for (const { box, time } of page) {
        if (signal?.aborted) return;
        yield boxEvent({ box: readFileReference(box) ? await withFile(store, id, box) : box, time });
      }
    }
    for (let event = await reader.next(); event; event = await reader.next()) {
      if (event.type === 'box' && event.box.id <= after) continue;
      if ('box' in event && readFileReference(event.box)) {
        yield { ...event, box: await withFile(store, id, event.box) } as ConversationEvent;
      } else if (event.type === 'status' && changes) {
        yield shown ? { type: 'statusChange', ...statusChange(shown, event.status) } : event;
        shown = event.status;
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
