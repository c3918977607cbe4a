import { type ConversationRow, descriptionOf as descriptionOfRows } from '../description.js';
import type { InboxRow } from '../rows.js';
import type { Description } from '../store.js';

/** Whether a live node owns the conversation `c`. */
export const OWNED = '(c.owner_id IS NOT NULL AND EXISTS (SELECT FROM meanwhile.live_nodes WHERE id = c.owner_id))';
export const HAS_COMMANDS = 'EXISTS (SELECT FROM meanwhile.commands WHERE ref = c.ref AND answered_at IS NULL)';

/** Selects what `descriptionOf` reads, for each `ref` that the subquery `chosen` gives. All of it is of one moment. */
export function describe(chosen: string): string {
  return `
    SELECT c.name, c.incarnation, c.session, c.agent, c.parent, c.root_agent, c.forked_from, c.record, c.box_count,
      c.created_at, c.updated_at, c.origin_checksum, ${OWNED} AS owned,
      (SELECT settings FROM meanwhile.settings WHERE ref = c.ref) AS settings,
      (SELECT json_agg(call) FROM meanwhile.calls WHERE ref = c.ref) AS calls,
      (SELECT json_agg(json_build_array(box, arrived_at) ORDER BY position) FROM meanwhile.inbox WHERE ref = c.ref) AS inbox,
      ARRAY(SELECT message FROM meanwhile.commands WHERE ref = c.ref AND answered_at IS NULL ORDER BY position) AS posted
    FROM ${chosen} chosen, LATERAL (SELECT * FROM meanwhile.conversations WHERE ref = chosen.ref LIMIT 1) c`;
}

export interface DescriptionRow extends Omit<ConversationRow, 'id'> {
  name: string;
  settings: string | null;
  calls: string[] | null;
  owned: boolean;
  inbox: InboxRow[] | null;
  posted: (string | null)[];
}

export function descriptionOf(row: DescriptionRow): Description {
  const parts = { settings: row.settings ?? '', calls: row.calls ?? [], inbox: row.inbox ?? [], posted: row.posted };
  return descriptionOfRows({ ...row, id: row.name }, parts, row.owned);
}
