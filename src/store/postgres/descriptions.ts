import { controlOf } from '../control-rows.js';
import { inboxEntryOf } from '../rows.js';
import type { Description } from '../store.js';

/** Whether a live node owns the conversation `c`. */
export const OWNED = 'EXISTS (SELECT FROM meanwhile.live_nodes WHERE id = c.owner)';
export const HAS_MAIL = 'EXISTS (SELECT FROM meanwhile.mail WHERE ref = c.ref AND answered_at IS NULL)';

/** Selects what `descriptionOf` reads. Being one statement, it sees one moment. */
export const DESCRIBE = `
  SELECT c.id, c.session, c.control, c.box_count, c.created_at, c.updated_at, ${OWNED} AS owned,
    (SELECT json_agg(json_build_array(box, arrived_at) ORDER BY position) FROM meanwhile.inbox WHERE ref = c.ref) AS inbox,
    (SELECT array_agg(message ORDER BY position) FROM meanwhile.mail
     WHERE ref = c.ref AND answered_at IS NULL AND message IS NOT NULL) AS posted
  FROM meanwhile.conversations c`;

export interface DescriptionRow {
  id: string;
  session: string;
  control: string;
  box_count: number;
  created_at: number;
  updated_at: number;
  owned: boolean;
  inbox: [string, number][] | null;
  posted: string[] | null;
}

export function descriptionOf(row: DescriptionRow): Description {
  return {
    id: row.id,
    session: row.session,
    control: controlOf(row.control),
    inbox: row.inbox?.map(inboxEntryOf) ?? [],
    ...(row.posted && { posted: row.posted.map((text) => JSON.parse(text) as string | null) }),
    boxCount: row.box_count,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    owned: row.owned,
  };
}
