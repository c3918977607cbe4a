// When a node counts as dead. Nobody can renew a lease while the database is away, so every lease runs anew from the end
// of an outage. The first heartbeat that gets through stores that moment in `back_at`, which the view `live_nodes` reads.

const LAST_OUTAGE = '(SELECT max(back_at) FROM meanwhile.nodes)';

// The latest heartbeat went to another server while this one was running, so this one was a standby then.
const PROMOTED = `(
  SELECT server_started_at <> pg_postmaster_start_time() AND seen_at > pg_postmaster_start_time()
  FROM meanwhile.nodes ORDER BY seen_at DESC LIMIT 1)`;

/**
 * Renews the lease of the node $1, or adds its row: other nodes delete the row of a node whose lease has run out. A
 * silence is an outage only if no node was heard, so one that is often late does not keep dead nodes alive. A node that
 * arrives or returns copies `back_at`, because the row that holds it goes when its node closes.
 */
export const HEARTBEAT = `
  INSERT INTO meanwhile.nodes AS n (id, seen_at, lease, queue_pool, back_at)
  VALUES ($1, now(), $2::float8 * interval '1 millisecond', $3, CASE WHEN ${PROMOTED} THEN now() ELSE ${LAST_OUTAGE} END)
  ON CONFLICT (id) DO UPDATE SET seen_at = now(), queue_pool = $3, server_started_at = DEFAULT, back_at = CASE
    WHEN (SELECT max(seen_at) FROM meanwhile.nodes) + n.lease / 2 < now() THEN now()
    WHEN n.seen_at + n.lease / 2 < now() THEN ${LAST_OUTAGE}
    ELSE n.back_at END`;

/**
 * A subquery for the nodes whose work the node `judge` must leave alone. That is all of them unless the judge's own
 * heartbeat is recent: a statement that waits out an outage can arrive before the heartbeat that reports the outage.
 * Any statement that takes work from a node must ask this, and not `live_nodes` alone.
 */
export function presumedAlive(judge: string): string {
  return `(
    SELECT id, queue_pool FROM meanwhile.nodes WHERE id IN (SELECT id FROM meanwhile.live_nodes)
      OR NOT EXISTS (SELECT FROM meanwhile.nodes WHERE id = ${judge} AND seen_at + lease / 2 > statement_timestamp())
  ) alive`;
}
