import { isUnfinished } from '../control.js';
import { boxToJson } from '../rows.js';
import type { Change, TimedBox } from '../store.js';
import type { Database } from './database.js';
import { enqueue } from './remote-calls.js';

/** The columns of `boxes`, each as an array, for `unnest`. */
export function boxColumns(boxes: readonly TimedBox[]): unknown[] {
  return [
    boxes.map(({ box }) => box.id),
    boxes.map(({ box }) => boxToJson(box)),
    boxes.map(({ time }) => time.from),
    boxes.map(({ time }) => time.to),
  ];
}

// Everything hangs on `c`, which is empty unless the fencing number is still ours and this is the write that is due.
const COMMIT = `
  WITH c AS (
    UPDATE meanwhile.conversations
    SET writes = writes + 1, control = $4, unfinished = $5, updated_at = $6, box_count = box_count + cardinality($7::int[])
    WHERE ref = $1 AND fence = $2 AND writes = $3 AND owner IS NOT NULL RETURNING ref
  ), boxes AS (
    INSERT INTO meanwhile.boxes SELECT ref, b.* FROM c, unnest($7::int[], $8::text[], $9::float8[], $10::float8[]) b
  ), drained AS (
    DELETE FROM meanwhile.inbox WHERE $11 AND ref = (TABLE c)
  ), inbox AS (
    INSERT INTO meanwhile.inbox (ref, box, arrived_at)
    SELECT ref, box, at FROM c, unnest($12::text[], $13::float8[]) WITH ORDINALITY i (box, at, n) ORDER BY n
  ), keys AS (
    INSERT INTO meanwhile.message_keys SELECT ref, k.* FROM c, unnest($14::text[], $15::text[]) k
  ), answered AS (
    UPDATE meanwhile.mail SET command = NULL, message = NULL, answered_at = now(),
      reply = ($17::text[])[array_position($16::uuid[], ticket)]
    WHERE ticket = ANY($16::uuid[]) AND EXISTS (TABLE c)
  ), recalled AS (
    DELETE FROM meanwhile.remote_calls WHERE ref = (TABLE c) AND call_id = ANY($18::text[]) RETURNING finished
  ), dispatched AS (
    INSERT INTO meanwhile.remote_calls (ref, call_id, task, call, if_lost)
    SELECT ref, d.* FROM c, unnest($19::text[], $20::text[], $21::text[], $22::text[]) d RETURNING ref, call_id, task
  )
  SELECT EXISTS (SELECT FROM recalled WHERE NOT finished) AS cancelled, (${enqueue('dispatched')}) AS jobs FROM c`;

export interface Fence {
  readonly ref: string;
  readonly fence: string;
  /** How many writes have been made under this fencing number. */
  readonly writes: number;
}

/** Stores a change and its jobs in one statement. Returns `undefined`, having written nothing, if it is fenced off. */
export async function commit(db: Database, at: Fence, change: Change): Promise<{ cancelled: boolean } | undefined> {
  const { control, inbox, keys, replies = new Map(), dispatched = [], recalled = [] } = change;
  const [written] = await db.query<{ cancelled: boolean }>(COMMIT, [
    ...[at.ref, at.fence, at.writes, controlToJson(control), isUnfinished(control), change.at],
    ...boxColumns(change.boxes),
    ...[change.drained, inbox.map(({ box }) => boxToJson(box)), inbox.map((entry) => entry.at)],
    ...[[...keys.keys()], [...keys.values()], [...replies.keys()], [...replies.values()], recalled],
    dispatched.map(({ call }) => call.callId),
    dispatched.map(({ call }) => call.name),
    dispatched.map(({ call }) => JSON.stringify(call)),
    dispatched.map(({ ifLost }) => ifLost),
  ]);
  if (written) return written;
  // If the connection broke before the answer came, it was the second sending that wrote nothing.
  const landed = 'SELECT true AS cancelled FROM meanwhile.conversations WHERE ref = $1 AND fence = $2 AND writes = $3';
  return (await db.query<{ cancelled: boolean }>(landed, [at.ref, at.fence, at.writes + 1]))[0];
}
