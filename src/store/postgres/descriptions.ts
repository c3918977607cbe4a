import { parseParts } from '../description.js';
import type { Description } from '../store.js';

/** Whether a live node owns the conversation `c`. */
export const OWNED = '(c.owner IS NOT NULL AND EXISTS (SELECT FROM meanwhile.live_nodes WHERE id = c.owner))';
export const HAS_MAIL = 'EXISTS (SELECT FROM meanwhile.mail WHERE ref = c.ref AND answered_at IS NULL)';

/** Selects what `descriptionOf` reads, for each `ref` that the subquery `chosen` gives. All of it is of one moment. */
export function describe(chosen: string): string {
  return `
    SELECT c.name, c.session, c.agent, c.parent, c.forked_from, c.record, c.box_count, c.created_at, c.updated_at,
      ${OWNED} AS owned,
      (SELECT settings FROM meanwhile.settings WHERE ref = c.ref) AS settings,
      (SELECT json_agg(call ORDER BY box_id) FROM meanwhile.calls WHERE ref = c.ref) AS calls,
      (SELECT json_agg(json_build_array(box, arrived_at) ORDER BY position) FROM meanwhile.inbox WHERE ref = c.ref) AS inbox,
      (SELECT array_agg(message ORDER BY position) FROM meanwhile.mail
       WHERE ref = c.ref AND answered_at IS NULL AND message IS NOT NULL) AS posted
    FROM ${chosen} chosen, LATERAL (SELECT * FROM meanwhile.conversations WHERE ref = chosen.ref LIMIT 1) c`;
}

export interface DescriptionRow {
  name: string;
  session: string;
  agent: string;
  parent: string | null;
  forked_from: string | null;
  record: string;
  settings: string;
  calls: string[] | null;
  box_count: number;
  created_at: number;
  updated_at: number;
  owned: boolean;
  inbox: [string, number][] | null;
  posted: string[] | null;
}

export function descriptionOf(row: DescriptionRow): Description {
  return {
    id: row.name,
    session: row.session,
    agent: row.agent,
    ...(row.parent !== null && { parent: row.parent }),
    ...parseParts({ ...row, calls: row.calls ?? [], inbox: row.inbox ?? [], forkedFrom: row.forked_from }),
    boxCount: row.box_count,
    createdAt: row.created_at,
    updatedAt: row.updated_at,
    owned: row.owned,
  };
}
