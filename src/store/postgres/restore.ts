import type { PostedCommand } from '../posted.js';
import { holdOf, ticketsToDrop } from '../restore.js';
import { renewFeed } from './activity.js';
import { commit } from './commit.js';
import { type Database, queriesOn } from './database.js';
import { type DescriptionRow, describe, descriptionOf } from './descriptions.js';
import { HOLD_SCHEDULES } from './schedules.js';

/** The owner of every conversation while they are being held. No node has this ID. */
const RESTORING = 'restoring';

// The new fencing numbers shut out any node that is still running. With its row gone, no worker starts a remote call.
// An incarnation keeps its lineage: see `base/incarnation.ts`.
const RENEW = `
  UPDATE meanwhile.conversations
  SET incarnation = split_part(incarnation, '.', 1) || '.' || gen_random_uuid(),
    owner_id = '${RESTORING}', fence = fence + 1, writes = 0;
  DELETE FROM meanwhile.remote_calls`;

const NEXT = `
  SELECT described.*, own.ref, own.fence
  FROM (${describe('(SELECT ref FROM meanwhile.conversations WHERE ref > $1 ORDER BY ref LIMIT 200)')}) described,
    LATERAL (SELECT ref, fence FROM meanwhile.conversations WHERE name = described.name LIMIT 1) own
  ORDER BY own.ref`;

/** Does what `Store.markRestored` says. */
export function markRestored(db: Database): Promise<number> {
  return db.transaction(async (client) => {
    const { query } = queriesOn(client);
    await client.query(RENEW);
    await client.query(HOLD_SCHEDULES);
    await renewFeed({ query });
    const posted = await query<PostedCommand>(
      'SELECT ticket, command FROM meanwhile.commands WHERE answered_at IS NULL',
    );
    await query('DELETE FROM meanwhile.commands WHERE ticket = ANY($1)', [ticketsToDrop(posted)]);
    let held = 0;
    for (let last: string | undefined = '0'; last !== undefined; ) {
      const rows: (DescriptionRow & { ref: string; fence: string })[] = await query(NEXT, [last]);
      for (const row of rows) {
        const description = descriptionOf(row);
        const hold = holdOf(description);
        if (!hold) continue;
        const { ref, fence, box_count: boxCount } = row;
        await commit({ query }, { ref, fence, writes: 0, origin: description, overview: description, boxCount }, hold);
        held += 1;
      }
      last = rows.at(-1)?.ref;
    }
    await client.query(`UPDATE meanwhile.conversations SET owner_id = NULL WHERE owner_id = '${RESTORING}'`);
    return held;
  });
}
