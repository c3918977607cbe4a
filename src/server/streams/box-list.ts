import type { BoxEvent } from '../../index.js';
import { notFound } from '../../store/store.js';
import type { RequestRuntime } from '../request-runtime.js';
import { type Piece, pacedBody } from './body.js';

/** A list up to this size is made before it is sent, so that a failure can still set the response's status. */
const WHOLE_BYTES = 64_000;

export interface BoxRange {
  readonly id: string;
  readonly after: number;
  readonly through: number;
}

/** The boxes of a range that is not empty. Responses that are at the same large box share it. */
export async function* boxesIn(runtime: RequestRuntime, { id, after, through }: BoxRange): AsyncGenerator<BoxEvent> {
  for await (const event of await runtime.events(id, { after, changes: true })) {
    if (event.type !== 'box') break;
    yield event;
    if (event.box.id === through) return;
  }
  throw notFound(id);
}

/** A JSON object whose one field lists a range of boxes. A long list is read as it is sent, and a failure cuts it short. */
export async function boxList(
  runtime: RequestRuntime,
  range: BoxRange,
  field: string,
  item: (before: string, event: BoxEvent) => Piece,
): Promise<Response> {
  async function* pieces(): AsyncGenerator<Piece> {
    yield [`{"${field}":[`];
    if (range.after < range.through)
      for await (const event of boxesIn(runtime, range)) yield item(event.box.id > range.after + 1 ? ',' : '', event);
    yield [']}'];
  }
  const init = { headers: { 'Content-Type': 'application/json' } };
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const piece of pieces()) {
    size = piece.reduce((sum, part) => sum + part.length, size);
    if (size > WHOLE_BYTES) return new Response(pacedBody(pieces), init);
    parts.push(...piece.map((part) => Buffer.from(part)));
  }
  return new Response(Buffer.concat(parts), init);
}
