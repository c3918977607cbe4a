import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, QueryConfig } from 'pg';

const RETRY_MS = 500;

/**
 * The pool as the queue sees it, on which no statement fails: each is tried until it works, or dropped once `ended`.
 * graphile-worker does not await the statement that closes a job, so a failure there would end the process and every
 * call in it; and if its first statement fails, it never takes a job.
 */
export function queuePool(pool: Pool, ended: AbortSignal): Pool {
  async function query(statement: QueryConfig): Promise<{ rows: unknown[] }> {
    for (;;) {
      const result = await pool.query(statement).catch(() => undefined);
      if (result || ended.aborted) return result ?? { rows: [] };
      await sleep(RETRY_MS);
    }
  }
  // Only its listener, which needs a real connection and mends it by itself, passes a callback.
  const connect = (listener?: () => void) =>
    listener ? pool.connect(listener) : Promise.resolve({ query, release() {} });
  return Object.create(pool, { connect: { value: connect } });
}
