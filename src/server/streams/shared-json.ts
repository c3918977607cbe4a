import { writeAttachment } from '../../boxes/attachment.js';
import type { ConversationEvent } from '../../index.js';
import { readAttachment } from '../../state/index.js';
import type { Piece } from './body.js';

/** Shorter JSON is cheaper to make again than to share. */
const SHARED_CHARS = 16_000;

/** The JSON of each long value that some response is still sending. */
const beingSent = new WeakMap<object, WeakRef<Uint8Array>>();

export type Images = 'inline' | 'omit';

/** A value as JSON between two texts. All the readers of one long value send the same bytes. */
export function jsonBetween(before: string, value: object, after = ''): Piece {
  let bytes = beingSent.get(value)?.deref();
  if (!bytes) {
    const json = JSON.stringify(value);
    if (json.length < SHARED_CHARS) return [before + json + after];
    bytes = Buffer.from(json);
    beingSent.set(value, new WeakRef(bytes));
  }
  return after ? [before, bytes, after] : [before, bytes];
}

/** Each reader gets its own events, but the box or the status in one is the same object for all. */
export function eventBetween(before: string, event: ConversationEvent, images: Images, after = ''): Piece {
  if (event.type === 'status') return jsonBetween(`${before}{"type":"status","status":`, event.status, `}${after}`);
  if (event.type !== 'box' && event.type !== 'queued') return jsonBetween(before, event, after);
  const { type, box, ...rest } = event;
  const file = images === 'omit' ? readAttachment(box) : undefined;
  const emptied = file?.kind === 'image' && writeAttachment({ ...file, base64: '' });
  const sent = emptied ? { ...box, hiddenContents: emptied.hiddenContents } : box;
  return jsonBetween(`${before}{"type":"${type}","box":`, sent, `,${JSON.stringify(rest).slice(1)}${after}`);
}
