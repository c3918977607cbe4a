import type { Overview } from '../../domain/overview.js';
import { seal } from '../checksum.js';
import { sealFile, sealInboxEntry } from '../rows.js';
import type { Change, Origin } from '../store.js';
import { activityValue, appendActivity } from './activity.js';
import type { Database } from './database.js';
import { ADD_FILE_AS_OWNER, bySize } from './files.js';
import { COLUMNS, PARTS, partValues } from './parts.js';
import { enqueue } from './queue/remote-calls.js';
import { usageParts, usageValue } from './usage.js';

// `c` is empty if another node has claimed the conversation, or if this write has been stored already.
const COMMIT = `
  WITH c AS (
    UPDATE meanwhile.conversations
    SET (${COLUMNS.columns}) = (${COLUMNS.values}), writes = writes + 1, box_count = box_count + cardinality($6::int[])
    WHERE ref = $22 AND fence = $23 AND writes = $24 AND owner_id IS NOT NULL RETURNING ref, name
  ), ${PARTS}, ${usageParts('$35')}, drained AS (
    DELETE FROM meanwhile.inbox WHERE $25 AND ref = (SELECT ref FROM c)
  ), inbox AS (
    INSERT INTO meanwhile.inbox (ref, box, arrived_at)
    SELECT ref, box, at FROM c, unnest($26::text[], $27::float8[]) WITH ORDINALITY i (box, at, n) ORDER BY n
  ), answered AS (
    UPDATE meanwhile.commands SET command = NULL, message = NULL, answered_at = now(),
      reply = ($29::text[])[array_position($28::uuid[], ticket)]
    WHERE ticket = ANY($28::uuid[]) AND EXISTS (TABLE c)
  ), activity AS (${appendActivity('$36', 'c')}
  ), files AS (
    INSERT INTO meanwhile.files SELECT ref, f.* FROM c, unnest($37::text[], $38::text[]) f ON CONFLICT DO NOTHING
  ), recalled AS (
    DELETE FROM meanwhile.remote_calls WHERE ref = (SELECT ref FROM c) AND call_id = ANY($30::text[]) RETURNING finished
  ), dispatched AS (
    INSERT INTO meanwhile.remote_calls (ref, call_id, task, call, if_lost)
    SELECT ref, d.* FROM c, unnest($31::text[], $32::text[], $33::text[], $34::text[]) d RETURNING ref, call_id, task
  )
  SELECT EXISTS (SELECT FROM recalled WHERE NOT finished) AS cancelled, (${enqueue('dispatched')}) AS jobs FROM c`;

/** A conversation as its owner last stored it. */
export interface Stored {
  readonly ref: string;
  readonly fence: string;
  /** How many writes have been made under this fencing number. */
  readonly writes: number;
  readonly origin: Origin;
  readonly overview: Overview;
  readonly boxCount: number;
}

/** Stores a change and its jobs in one statement. Returns `undefined`, having written nothing, if another node owns it. */
export async function commit(
  db: Pick<Database, 'query'>,
  at: Stored,
  change: Change,
): Promise<{ cancelled: boolean } | undefined> {
  const { inbox, replies = new Map(), dispatched = [], recalled = [] } = change;
  const { small, large } = bySize(change.files);
  for (const [digest, json] of large)
    await db.query(ADD_FILE_AS_OWNER, [digest, sealFile(digest, json), at.ref, at.fence]);
  const [written] = await db.query<{ cancelled: boolean }>(COMMIT, [
    ...partValues(at.origin, at, change),
    ...[at.ref, at.fence, at.writes],
    ...[change.drained, inbox.map(sealInboxEntry), inbox.map((entry) => entry.at)],
    ...[[...replies.keys()], [...replies.values()].map((reply) => seal(reply)), recalled],
    dispatched.map(({ call }) => call.callId),
    dispatched.map(({ task }) => task),
    dispatched.map(({ call }) => seal(JSON.stringify(call))),
    dispatched.map(({ ifLost }) => seal(ifLost)),
    usageValue(change.spent),
    activityValue(change.activity ?? []),
    small.map(([digest]) => digest),
    small.map(([digest, json]) => sealFile(digest, json).toString()),
  ]);
  if (written) return written;
  // If the connection broke before the answer came, the first attempt was stored and the second wrote nothing.
  // Whether it cancelled a remote call is then unknown, so workers are told to check.
  const landed = 'SELECT true AS cancelled FROM meanwhile.conversations WHERE ref = $1 AND fence = $2 AND writes = $3';
  return (await db.query<{ cancelled: boolean }>(landed, [at.ref, at.fence, at.writes + 1]))[0];
}
