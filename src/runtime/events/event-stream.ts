import type { ToolCallId } from '../../boxes/call-id.js';
import { referredDigest } from '../../domain/files.js';
import type { EventOptions, HistoryOptions } from '../../interface/options.js';
import { readWithFiles } from '../../store/pages.js';
import type { Identity, Store, TimedBox } from '../../store/store.js';
import type { BoxEvent, ConversationEvent } from '../../view/events.js';
import { latestOutput, outputChange } from '../../view/output-change.js';
import type { NextEvent } from '../../view/whole-statuses.js';
import { HistoryArguments, parseArgument } from '../arguments.js';
import type { SharedReads } from './shared-reads.js';

interface Source {
  readonly reads: SharedReads;
  /** The live events. */
  readonly next: NextEvent;
  abandon(): void;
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
  of: Identity,
  boxCount: number,
  options: HistoryOptions,
): Promise<BoxEvent[]> {
  const { before = Infinity, limit } = parseArgument('options', HistoryArguments, options);
  const through = Math.min(boxCount, before - 1);
  return (await readWithFiles(store, of, Math.max(0, through - limit), through)).map(boxEvent);
}

/** One reader's events: the stored boxes, then the live events. A picture or a long text is read only when its box is given out. */
export async function* eventStream(
  source: Source,
  { after = 0, last = Infinity, signal, changes }: EventOptions,
): AsyncGenerator<ConversationEvent> {
  const { reads, next } = source;
  const outputs = new Map<ToolCallId, string>();
  try {
    for await (const stored of reads.boxes(Math.max(after, source.stored - last), source.stored)) {
      if (signal?.aborted) return;
      if (!referredDigest(stored.box)) yield boxEvent(stored);
      else for await (const box of reads.withFile(stored.box)) yield boxEvent({ ...stored, box });
    }
    for (let event = await next(); event && !signal?.aborted; event = await next()) {
      if (event.type === 'box' && event.box.id <= after) continue;
      if ('box' in event && referredDigest(event.box)) {
        for await (const box of reads.withFile(event.box)) yield { ...event, box } as ConversationEvent;
      } else if (event.type === 'statusChange') {
        for (const callId of event.calls.ended) outputs.delete(callId);
        yield event;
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
    source.abandon();
  }
}
