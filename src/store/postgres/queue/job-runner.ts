import { randomUUID } from 'node:crypto';
import { seal, unseal } from '../../checksum.js';
import type { RemoteCall, WorkerSetup } from '../../cluster.js';
import type { Database } from '../database.js';
import { QUEUE_SCHEMA } from '../format/migrations.js';
import type { Node } from '../node.js';
import { queuePool } from './queue-pool.js';
import { CLOSED, reap } from './remote-calls.js';

// The queue may deliver a job twice. Only the delivery that records its attempt here runs the tool.
const START = `
  UPDATE meanwhile.remote_calls r SET runner = $3, attempt_id = $4, rerun = $5 FROM meanwhile.conversations c
  WHERE r.ref = $1 AND call_id = $2 AND c.ref = r.ref AND NOT finished AND (runner IS NULL OR attempt_id = $4)
  RETURNING c.name AS id, c.incarnation, call, saved, if_lost`;

const SAVE =
  'UPDATE meanwhile.remote_calls SET saved = $4 WHERE ref = $1 AND call_id = $2 AND attempt_id = $3 AND NOT finished';

// Gives a row if the command is stored, by this statement or by an earlier sending of it.
const POST = `
  WITH r AS (
    UPDATE meanwhile.remote_calls SET finished = $6 WHERE ref = $1 AND call_id = $2 AND attempt_id = $3 AND NOT finished
    RETURNING ref
  ), added AS (
    INSERT INTO meanwhile.commands (ticket, ref, command) SELECT $4, ref, $5 FROM r ON CONFLICT DO NOTHING
  )
  SELECT WHERE EXISTS (TABLE r) OR EXISTS (SELECT FROM meanwhile.commands WHERE ticket = $4)`;

interface Job {
  readonly ref: string;
  readonly callId: string;
}

interface Started {
  readonly id: string;
  readonly incarnation: string;
  readonly call: string;
  readonly saved: string | null;
  readonly if_lost: string;
}

/** Runs remote calls from the queue, until the function that it returns is called. */
export async function startJobRunner(db: Database, node: Node, setup: WorkerSetup): Promise<() => Promise<void>> {
  const attempts = new Map<string, { controller: AbortController; started: boolean }>();
  const giveUp = (attempt: string) =>
    db.query(`UPDATE meanwhile.remote_calls SET runner = '${CLOSED}' WHERE attempt_id = $1 AND NOT finished`, [
      attempt,
    ]);

  async function take({ ref, callId }: Job, rerun: boolean): Promise<void> {
    const attempt = randomUUID();
    const entry = { controller: new AbortController(), started: false };
    attempts.set(attempt, entry);
    try {
      const [row] = await db.query<Started>(START, [ref, callId, node.id, attempt, rerun]);
      if (!row) return;
      const [call, saved] = [row.call, row.saved].map((text) => (text === null ? null : unseal(text)));
      if (!call || saved === undefined) {
        // A damaged call must not run. It ends as if its worker had died, and its conversation goes on.
        await db.query(POST, [ref, callId, attempt, randomUUID(), row.if_lost, true]);
        return node.link.send({ type: 'posted', id: row.id });
      }
      entry.started = true;
      await setup.run({
        ...(JSON.parse(call) as RemoteCall),
        ...(saved !== null && { saved }),
        conversationId: row.id,
        incarnation: row.incarnation,
        signal: entry.controller.signal,
        async post(command, final) {
          // `check` does not find a finished attempt, and must not abort it as if it had been cancelled.
          if (final) entry.started = false;
          const stored = await db.query(POST, [ref, callId, attempt, randomUUID(), seal(command), final]);
          if (stored.length > 0) node.link.send({ type: 'posted', id: row.id });
          else entry.controller.abort();
        },
        async save(json) {
          await db.query(SAVE, [ref, callId, attempt, seal(json)]);
        },
      });
    } finally {
      attempts.delete(attempt);
    }
  }

  async function check(): Promise<void> {
    const expected = [...attempts].filter(([, { started }]) => started);
    const mine = 'SELECT attempt_id AS attempt FROM meanwhile.remote_calls WHERE runner = $1 AND NOT finished';
    const listed = new Set((await db.query<{ attempt: string }>(mine, [node.id])).map(({ attempt }) => attempt));
    for (const [attempt, entry] of expected) if (entry.started && !listed.has(attempt)) entry.controller.abort();
    for (const attempt of listed) if (!attempts.has(attempt)) await giveUp(attempt);
  }

  await node.join();
  node.everyBeat(check);
  const tasks = setup.tasks.map(({ task, rerun = false }) => [task, (job: unknown) => take(job as Job, rerun)]);
  const options = {
    schema: QUEUE_SCHEMA,
    concurrency: setup.concurrency,
    noHandleSignals: true,
    logger: db.peers.silent,
  };
  const ended = new AbortController();
  const pool = db.peers.queue.runTaskList(
    options,
    Object.fromEntries(tasks),
    queuePool(db, ended.signal, setup.onError),
  );
  node.queuePool = pool.id;
  // If the pool fails, `gracefulShutdown` reports it.
  pool.promise.catch(() => undefined);

  return async () => {
    ended.abort();
    await pool.gracefulShutdown();
    // If this cannot be written, the calls are dealt with when our lease runs out.
    await check()
      .then(() => reap(db, node.id))
      .catch(() => undefined);
  };
}
