import { keyConflict } from '../../domain/keys.js';
import { isUnfinished, type Overview } from '../../domain/overview.js';
import { COMMAND_BYTES_PER_READ, COMMANDS_PER_READ, type PostedCommand, postedCommandOf } from '../posted.js';
import { busy, type Change, type Lease, notFound } from '../store.js';
import { announceActivity } from './activity.js';
import { commit } from './commit.js';
import type { Database } from './database.js';
import { type DescriptionRow, describe, descriptionOf, HAS_COMMANDS } from './descriptions.js';
import { presumedAlive } from './liveness.js';
import type { Node } from './node.js';

/**
 * The owner that is stored after a failed write. It is no node's ID, so the next owner counts a crash, and a write that
 * always fails ends in a stall.
 */
const FAILED = 'failed';

// The lock makes a second claimant wait, and then see the first one's row.
const CLAIM = `
  WITH before AS (SELECT ref, owner_id FROM meanwhile.conversations WHERE name = $1 FOR NO KEY UPDATE),
  claimed AS (
    UPDATE meanwhile.conversations c SET owner_id = $2, fence = fence + 1, writes = 0 FROM before
    WHERE c.ref = before.ref AND fence = $3 AND (c.owner_id = $2 OR NOT EXISTS (SELECT FROM ${presumedAlive('$2')} WHERE id = c.owner_id))
    RETURNING fence
  )
  SELECT ref, owner_id IS NOT NULL AS crashed, (TABLE claimed) AS fence FROM before`;

// Gives no row at all if the conversation has been claimed by another node, or deleted.
const COMMANDS = `
  SELECT ticket, command FROM (
    SELECT ticket, command, position, sum(octet_length(command)) OVER (ORDER BY position) - octet_length(command) AS before
    FROM meanwhile.conversations c LEFT JOIN meanwhile.commands m ON m.ref = c.ref AND answered_at IS NULL
    WHERE c.ref = $1 AND fence = $2 ORDER BY position LIMIT ${COMMANDS_PER_READ}
  ) next WHERE coalesce(before, 0) < ${COMMAND_BYTES_PER_READ} ORDER BY position`;

interface Held {
  readonly ref: string;
  readonly fence: string;
  readonly lost: AbortController;
  releasing?: true;
}

/** The conversations that this node owns, checked against the database at every heartbeat. */
export class Leases {
  readonly #db: Database;
  readonly #node: Node;
  readonly #held = new Map<string, Held | 'claiming'>();

  constructor(db: Database, node: Node) {
    this.#db = db;
    this.#node = node;
    node.everyBeat(() => this.#check());
  }

  async claim(id: string): Promise<Lease> {
    if (this.#held.has(id)) throw busy(id);
    this.#held.set(id, 'claiming');
    try {
      await this.#node.join();
      const { crashed, ...claimed } = await this.#take(id);
      // Read afterwards, as the claim may have waited for the last owner's last write.
      const [row] = await this.#db.query<DescriptionRow>(describe('(SELECT $1::bigint AS ref)'), [claimed.ref]);
      if (!row) throw notFound(id);
      const held = { ...claimed, lost: new AbortController() };
      this.#held.set(id, held);
      return this.#lease(id, held, row, crashed);
    } catch (error) {
      this.#held.delete(id);
      throw error;
    }
  }

  async #take(id: string): Promise<{ ref: string; fence: string; crashed: boolean }> {
    // A claim requires the fencing number that it has just read. So the later of two claims fails, even if its snapshot
    // is too old to show that the earlier claimant is a live node.
    const [seen] = await this.#db.query<{ fence: string }>(
      'SELECT fence FROM meanwhile.conversations WHERE name = $1',
      [id],
    );
    const values = [id, this.#node.id, seen?.fence];
    const [row] = seen
      ? await this.#db.query<{ ref: string; crashed: boolean; fence: string | null }>(CLAIM, values)
      : [];
    if (!row) throw notFound(id);
    if (row.fence === null) throw busy(id);
    return { ...row, fence: row.fence };
  }

  #lease(id: string, held: Held, row: DescriptionRow, crashed: boolean): Lease {
    const { ref, fence } = held;
    const { link } = this.#node;
    const description = descriptionOf(row);
    let writes = 0;
    let overview: Overview = description;
    let { boxCount } = description;
    let successor: string | null = null;
    return {
      description,
      crashed,
      lost: held.lost.signal,
      commit: async (change: Change) => {
        const written = await commit(
          this.#db,
          { ref, fence, writes, origin: description, overview, boxCount },
          change,
        ).catch((error) => {
          if (this.#db.refusalIn(error)?.constraint === 'message_keys_pkey')
            throw keyConflict([...change.keys.keys()][0] ?? '');
          successor = FAILED;
          throw error;
        });
        if (!written) throw busy(id);
        successor = null;
        writes += 1;
        overview = change.overview;
        boxCount += change.boxes.length;
        link.send({ type: 'changed', id });
        if (change.activity?.length) announceActivity(link);
        if (written.cancelled) link.send({ type: 'revoked', id });
      },
      commands: async () => {
        const rows = await this.#db.query<PostedCommand | { ticket: null }>(COMMANDS, [ref, fence]);
        // Otherwise an owner that has been replaced would take an empty list to mean that it is up to date.
        if (rows.length === 0) held.lost.abort(busy(id));
        return rows.flatMap((row) => (row.ticket === null ? [] : postedCommandOf(id, row)));
      },
      release: async () => {
        held.releasing = true;
        try {
          await this.#release(ref, fence, successor);
          if (isUnfinished(overview)) link.send({ type: 'vacant', id });
        } finally {
          if (this.#held.get(id) === held) this.#held.delete(id);
        }
      },
    };
  }

  async #release(ref: string, fence: string, successor: string | null): Promise<void> {
    const release = 'UPDATE meanwhile.conversations SET owner_id = $3, fence = fence + 1 WHERE ref = $1 AND fence = $2';
    await this.#db.query(release, [ref, fence, successor]);
  }

  async #check(): Promise<void> {
    const expected = [...this.#held];
    const rows = await this.#db.query<{ id: string; ref: string; fence: string; has_commands: boolean }>(
      `SELECT name AS id, ref, fence, ${HAS_COMMANDS} AS has_commands FROM meanwhile.conversations c WHERE owner_id = $1`,
      [this.#node.id],
    );
    const owned = new Set(rows.map(({ ref, fence }) => `${ref}/${fence}`));
    for (const [id, held] of expected) {
      if (held !== 'claiming' && !held.releasing && !owned.has(`${held.ref}/${held.fence}`)) held.lost.abort(busy(id));
    }
    for (const { id, ref, fence, has_commands } of rows) {
      // A claim or a release can fail halfway, and leave this node as the stored owner of a conversation that it does not hold.
      if (!this.#held.has(id)) await this.#release(ref, fence, FAILED);
      else if (has_commands) this.#node.link.deliver({ type: 'posted', id });
    }
  }
}
