import { tooNew } from '../../store.js';
import type { Database } from '../database.js';
import { toFormat2 } from './format-2.js';
import { toFormat3 } from './format-3.js';

/** The queue has a schema of its own, apart from any other use of graphile-worker in the same database. */
export const QUEUE_SCHEMA = 'meanwhile_queue';
const MIGRATION_LOCK = 0x6d65616e;

/** Entry n takes a database from format n to format n + 1. Released entries never change. */
const MIGRATIONS = [
  `CREATE SCHEMA IF NOT EXISTS meanwhile;
   CREATE TABLE meanwhile.format (version integer NOT NULL);
   INSERT INTO meanwhile.format VALUES (0);
   CREATE TABLE meanwhile.nodes (
     id text PRIMARY KEY,
     seen_at timestamptz NOT NULL,
     lease interval NOT NULL,
     queue_pool text,
     back_at timestamptz
   );
   -- Nobody could renew a lease while the server was down, so each runs anew from the server's start. And a node
   -- that gets through after a long silence gives the others time to do the same, as all may have been cut off.
   CREATE VIEW meanwhile.live_nodes AS
     SELECT id, queue_pool FROM meanwhile.nodes
     WHERE greatest(seen_at, pg_postmaster_start_time()) + lease > statement_timestamp()
       OR (SELECT max(back_at) FROM meanwhile.nodes) + lease / 2 > statement_timestamp();
   CREATE TABLE meanwhile.conversations (
     ref bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
     id text COLLATE "C" NOT NULL UNIQUE,
     session text NOT NULL,
     owner text,
     fence bigint NOT NULL DEFAULT 0,
     writes integer NOT NULL DEFAULT 0,
     control text NOT NULL,
     unfinished boolean NOT NULL,
     box_count integer NOT NULL,
     created_at double precision NOT NULL,
     updated_at double precision NOT NULL
   );
   CREATE INDEX ON meanwhile.conversations (owner) WHERE owner IS NOT NULL;
   CREATE INDEX ON meanwhile.conversations (ref) WHERE unfinished;
   CREATE INDEX ON meanwhile.conversations (updated_at, id);
   CREATE TABLE meanwhile.boxes (
     ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE,
     id integer NOT NULL,
     box text NOT NULL,
     time_from double precision NOT NULL,
     time_to double precision NOT NULL,
     PRIMARY KEY (ref, id)
   );
   CREATE TABLE meanwhile.inbox (
     ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE,
     position bigint GENERATED ALWAYS AS IDENTITY,
     box text NOT NULL,
     arrived_at double precision NOT NULL,
     PRIMARY KEY (ref, position)
   );
   CREATE TABLE meanwhile.message_keys (
     ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE,
     key text COLLATE "C" NOT NULL,
     digest text NOT NULL,
     PRIMARY KEY (ref, key)
   );
   -- A letter that has been answered keeps its row for a while, without its command.
   CREATE TABLE meanwhile.mail (
     ticket uuid PRIMARY KEY,
     ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE,
     position bigint GENERATED ALWAYS AS IDENTITY,
     command text,
     message text,
     reply text,
     answered_at timestamptz
   );
   CREATE INDEX ON meanwhile.mail (ref);
   CREATE INDEX ON meanwhile.mail (ref, position) WHERE answered_at IS NULL;
   CREATE INDEX ON meanwhile.mail (answered_at) WHERE answered_at IS NOT NULL;
   CREATE TABLE meanwhile.remote_calls (
     ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE,
     call_id text NOT NULL,
     task text NOT NULL,
     call text NOT NULL,
     if_lost text NOT NULL,
     runner text,
     attempt uuid,
     rerun boolean NOT NULL DEFAULT false,
     crashes integer NOT NULL DEFAULT 0,
     finished boolean NOT NULL DEFAULT false,
     PRIMARY KEY (ref, call_id)
   );`,
  toFormat2,
  toFormat3,
];

/** Brings the database to the current format. Nodes that start together take turns; a newer format is left untouched. */
export function migrate(db: Database): Promise<void> {
  return db.transaction(async (client) => {
    await client.query('SELECT pg_advisory_xact_lock($1)', [MIGRATION_LOCK]);
    const tables = await client.query("SELECT FROM pg_tables WHERE schemaname = 'meanwhile' AND tablename = 'format'");
    const found = tables.rowCount ? await client.query<{ version: number }>('TABLE meanwhile.format') : undefined;
    const version = found?.rows[0]?.version ?? 0;
    if (version > MIGRATIONS.length) throw tooNew(db.where, version, MIGRATIONS.length);
    await db.peers.queue.runMigrations({ pgPool: db.pool, schema: QUEUE_SCHEMA, logger: db.peers.silent });
    if (version === MIGRATIONS.length) return;
    for (const migration of MIGRATIONS.slice(version)) {
      await (typeof migration === 'string' ? client.query(migration) : migration(client));
    }
    await client.query('UPDATE meanwhile.format SET version = $1', [MIGRATIONS.length]);
  });
}
