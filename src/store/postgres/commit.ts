import type { Control } from '../../domain/control.js';
import { boxToJson } from '../rows.js';
import type { Change, Origin } from '../store.js';
import type { Database } from './database.js';
import { ADD_FILE_AS_OWNER } from './files.js';
import { PARTS, partValues, SUMMARY } from './parts.js';
import { enqueue } from './queue/remote-calls.js';

// `c` is empty if another node has claimed the conversation, or if this write has been stored already.
const COMMIT = `
  WITH c AS (
    UPDATE meanwhile.conversations
    SET (${SUMMARY.columns}) = (${SUMMARY.values}), writes = writes + 1, box_count = box_count + cardinality($6::int[])
    WHERE ref = $19 AND fence = $20 AND writes = $21 AND owner IS NOT NULL RETURNING ref, name
  ), ${PARTS}, drained AS (
    DELETE FROM meanwhile.inbox WHERE $22 AND ref = (SELECT ref FROM c)
  ), inbox AS (
    INSERT INTO meanwhile.inbox (ref, box, arrived_at)
    SELECT ref, box, at FROM c, unnest($23::text[], $24::float8[]) WITH ORDINALITY i (box, at, n) ORDER BY n
  ), answered AS (
    UPDATE meanwhile.mail SET command = NULL, message = NULL, answered_at = now(),
      reply = ($26::text[])[array_position($25::uuid[], ticket)]
    WHERE ticket = ANY($25::uuid[]) AND EXISTS (TABLE c)
  ), recalled AS (
    DELETE FROM meanwhile.remote_calls WHERE ref = (SELECT ref FROM c) AND call_id = ANY($27::text[]) RETURNING finished
  ), dispatched AS (
    INSERT INTO meanwhile.remote_calls (ref, call_id, task, call, if_lost)
    SELECT ref, d.* FROM c, unnest($28::text[], $29::text[], $30::text[], $31::text[]) d RETURNING ref, call_id, task
  )
  SELECT EXISTS (SELECT FROM recalled WHERE NOT finished) AS cancelled, (${enqueue('dispatched')}) AS jobs FROM c`;

/** A conversation as its owner last stored it. */
export interface Stored {
  readonly ref: string;
  readonly fence: string;
  /** How many writes have been made under this fencing number. */
  readonly writes: number;
  readonly origin: Origin;
  readonly control: Control;
}

/** Stores a change and its jobs in one statement. Returns `undefined`, having written nothing, if another node owns it. */
export async function commit(db: Database, at: Stored, change: Change): Promise<{ cancelled: boolean } | undefined> {
  const { inbox, replies = new Map(), dispatched = [], recalled = [] } = change;
  for (const file of change.files) await db.query(ADD_FILE_AS_OWNER, [...file, at.ref, at.fence]);
  const [written] = await db.query<{ cancelled: boolean }>(COMMIT, [
    ...partValues(at.origin, at.control, change),
    ...[at.ref, at.fence, at.writes],
    ...[change.drained, inbox.map(({ box }) => boxToJson(box)), inbox.map((entry) => entry.at)],
    ...[[...replies.keys()], [...replies.values()], recalled],
    dispatched.map(({ call }) => call.callId),
    dispatched.map(({ task }) => task),
    dispatched.map(({ call }) => JSON.stringify(call)),
    dispatched.map(({ ifLost }) => ifLost),
  ]);
  if (written) return written;
  // If the connection broke before the answer came, the first attempt was stored and the second wrote nothing.
  // Whether it cancelled a remote call is then unknown, so workers are told to check.
  const landed = 'SELECT true AS cancelled FROM meanwhile.conversations WHERE ref = $1 AND fence = $2 AND writes = $3';
  return (await db.query<{ cancelled: boolean }>(landed, [at.ref, at.fence, at.writes + 1]))[0];
}
