import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, QueryConfig } from 'pg';
import type { MeanwhileError } from '../../../base/errors.js';
import { failure } from '../connection/failures.js';
import type { Database } from '../database.js';

const RETRY_MS = 500;

/**
 * The pool as the queue sees it, on which no statement rejects. graphile-worker does not await the statement that closes
 * a job, so a rejection there would end the process; and if its first statement fails, it never takes a job.
 *
 * A passing failure is tried again until the worker has `ended`. Any other goes to `onError`, and reads as no rows.
 */
export function queuePool(db: Database, ended: AbortSignal, onError: (error: MeanwhileError) => void): Pool {
  async function query(statement: string | QueryConfig, values?: unknown[]): Promise<{ rows: unknown[] }> {
    for (;;) {
      try {
        return await db.pool.query(statement, values);
      } catch (error) {
        const passing = db.isPassing(error);
        if (!passing) onError(failure(db.where, error));
        if (!passing || ended.aborted) return { rows: [] };
        await sleep(RETRY_MS);
      }
    }
  }
  // Only the queue's listener passes a callback. It needs a real connection, and reconnects by itself.
  const connect = (listener?: () => void) =>
    listener ? db.pool.connect(listener) : Promise.resolve({ query, release() {} });
  return Object.create(db.pool, { connect: { value: connect } });
}
