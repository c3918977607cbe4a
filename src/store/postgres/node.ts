import { randomUUID } from 'node:crypto';
import type { Database } from './database.js';
import { Link } from './link.js';
import { HEARTBEAT } from './liveness.js';
import { Thaw } from './thaw.js';

const BEATS_PER_LEASE = 10;

/**
 * This process as a member of the cluster. One row says that it is alive, by the database's clock. That row is the
 * lease of all its conversations and remote calls, so the cost of a heartbeat does not grow with them.
 */
export class Node {
  readonly id = randomUUID();
  readonly link: Link;
  readonly thaw: Thaw;
  /** The name under which the queue locks this node's jobs, if it is a worker. */
  queuePool: string | undefined;
  readonly #db: Database;
  readonly #leaseMs: number;
  readonly #heartbeatTasks: (() => Promise<void>)[] = [];
  #joined: Promise<void> | undefined;
  #heardAt = 0;
  #working: Promise<unknown> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(db: Database, leaseMs: number) {
    this.#db = db;
    this.#leaseMs = leaseMs;
    this.link = new Link(db, this.id, Math.max(leaseMs / 2, 2000));
    this.thaw = new Thaw(leaseMs, leaseMs / BEATS_PER_LEASE);
    this.link.listen(({ type }) => type === 'revoked' && this.#runHeartbeatTasks());
  }

  /** Starts listening. A process that only reads never becomes a member. */
  async start(): Promise<void> {
    await this.#beat().catch(() => undefined);
    this.#schedule();
  }

  /**
   * Call this before storing `id` anywhere, and before taking work from dead nodes. After a long silence it renews the
   * lease, because a node that has not been heard of late must presume all others alive.
   */
  async join(): Promise<void> {
    await this.#enrol();
    if (Date.now() - this.#heardAt > this.#leaseMs / 2) await this.#renew(this.#db);
  }

  /** Adds work to do after each heartbeat. If it fails, the next heartbeat tries it again. */
  everyBeat(task: () => Promise<void>): void {
    this.#heartbeatTasks.push(task);
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.thaw.close();
    await this.#working;
    // If this cannot be written, the lease runs out.
    if (this.#joined) await this.link.query('DELETE FROM meanwhile.nodes WHERE id = $1', [this.id]).catch(() => []);
    await this.link.close();
  }

  #enrol(): Promise<void> {
    this.#joined ??= this.#renew(this.#db).catch((error) => {
      this.#joined = undefined;
      throw error;
    });
    return this.#joined;
  }

  async #renew(over: Database | Link): Promise<void> {
    const sentAt = this.thaw.now();
    await over.query(HEARTBEAT, [this.id, this.#leaseMs, this.queuePool ?? null]);
    this.#heardAt = sentAt;
    this.thaw.renewed(sentAt);
  }

  #beat(): Promise<unknown> {
    return this.#joined ? this.#renew(this.link) : this.link.query('SELECT 1');
  }

  #schedule(): void {
    if (this.#closed) return;
    this.#timer = setTimeout(async () => {
      await this.#beat().then(
        () => this.#runHeartbeatTasks(),
        () => undefined,
      );
      this.#schedule();
    }, this.#leaseMs / BEATS_PER_LEASE);
  }

  /** The heartbeat does not wait for this work, so slow work cannot make the lease run out. */
  #runHeartbeatTasks(): void {
    if (!this.#joined || this.#closed) return;
    const heardAt = this.#heardAt;
    this.#working ??= Promise.allSettled(this.#heartbeatTasks.map((task) => task())).then((outcomes) => {
      this.#working = undefined;
      if (outcomes.every(({ status }) => status === 'fulfilled')) this.thaw.checked(heardAt);
    });
  }
}
