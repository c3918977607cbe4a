import { REPLY_KEPT_MS } from '../../posted.js';
import type { Database } from '../database.js';
import { QUEUE_SCHEMA } from '../format/migrations.js';
import { presumedAlive } from '../liveness.js';

/** The runner that is stored when a closing worker gives a call up. That does not count as a crash. */
export const CLOSED = 'closed';
const MAX_CRASHES = 3;
const ALIVE = presumedAlive('$1');

/**
 * A query that adds a job for each row of `source`, and counts them. A job only points at its row. Its task names
 * the agent's tool, so a worker is only given calls that it can run.
 */
export function enqueue(source: string): string {
  const payload = "json_build_object('ref', ref::text, 'callId', call_id)";
  return `SELECT count(${QUEUE_SCHEMA}.add_job(task, ${payload}, job_key := ref || '/' || call_id)) FROM ${source}`;
}

const REAP = `
  WITH orphan AS (
    SELECT ref, call_id, crashes + (runner <> '${CLOSED}')::int AS crashes FROM meanwhile.remote_calls r
    WHERE runner IS NOT NULL AND NOT finished AND NOT EXISTS (SELECT FROM ${ALIVE} WHERE id = r.runner)
    FOR UPDATE SKIP LOCKED
  ), judged AS (
    UPDATE meanwhile.remote_calls r
    SET runner = NULL, attempt_id = NULL, crashes = o.crashes, finished = NOT rerun OR o.crashes > ${MAX_CRASHES}
    FROM orphan o WHERE (r.ref, r.call_id) = (o.ref, o.call_id) RETURNING r.*
  ), lost AS (
    INSERT INTO meanwhile.commands (ticket, ref, command) SELECT gen_random_uuid(), ref, if_lost FROM judged WHERE finished
  ), old_replies AS (
    DELETE FROM meanwhile.commands WHERE ticket IN (
      SELECT ticket FROM meanwhile.commands WHERE answered_at < now() - interval '${REPLY_KEPT_MS} milliseconds' FOR UPDATE SKIP LOCKED)
  ), old_nodes AS (
    DELETE FROM meanwhile.nodes WHERE seen_at + lease < now() AND id NOT IN (SELECT id FROM ${ALIVE})
  )
  SELECT (${enqueue('judged WHERE NOT finished')}) AS requeued`;

// The queue keeps a job locked for four hours if its worker dies, or if the answer that delivered it is lost. This
// unlocks all jobs of such a worker. Those that it has started do not run twice, because their starts are recorded.
const UNLOCK = `
  SELECT ${QUEUE_SCHEMA}.force_unlock_workers(array_agg(DISTINCT locked_by)) FROM ${QUEUE_SCHEMA}.jobs j
  WHERE locked_by IS NOT NULL AND (
    NOT EXISTS (SELECT FROM ${ALIVE} WHERE queue_pool = j.locked_by)
    OR locked_at < now() - interval '5 seconds'
      AND key IN (SELECT ref || '/' || call_id FROM meanwhile.remote_calls WHERE runner IS NULL AND NOT finished))
  HAVING count(*) > 0`;

// Queues again the calls that have no job. A worker that returns after its lease ran out deletes the job that it was
// running, although that job has since been queued again for the next attempt.
const JOBLESS = enqueue(`meanwhile.remote_calls
  WHERE runner IS NULL AND NOT finished
    AND NOT EXISTS (SELECT FROM ${QUEUE_SCHEMA}.jobs WHERE key = ref || '/' || call_id)`);

/**
 * Clears up after dead nodes: each call that one was running is queued again, or gets its unknown outcome. `self` is
 * the ID of this node.
 */
export async function reap(db: Database, self: string): Promise<void> {
  await db.query(UNLOCK, [self]);
  await db.query(REAP, [self]);
  await db.query(JOBLESS);
}
