import type { PoolClient } from 'pg';
import { readFileReference } from '../../../boxes/attachment.js';
import { type NewBox, numbered, USER_ATTACHMENT } from '../../../boxes/box.js';
import { withFileContents } from '../../../domain/files.js';
import { Format2Conversation, type Format2History, upgradePostedMessage } from '../../formats/format-2.js';
import { boxOfJson, LONG_BOX_BYTES, pictureOfJson, splitLongBox } from '../../formats/unsealed.js';
import { checksumOfExchange } from '../../rows.js';
import { withoutAccents } from '../../search.js';
import { activityTables } from '../activity.js';
import { CALL_KEY_TABLES } from '../call-keys.js';
import { SCHEDULE_TABLES } from '../schedules.js';
import { USAGE_TABLES } from '../usage.js';
import { addChecksums } from './checksums.js';
import { batches, REF, write } from './rewrite.js';

// A node of format 2 names `owner` whenever it reads, claims, commits or posts, and `attempt` whenever it starts a call.
// Renaming both makes such a node fail, where it would otherwise write rows that lack what format 3 needs.
const TABLES = `
  ALTER TABLE meanwhile.conversations RENAME owner TO owner_id;
  ALTER TABLE meanwhile.remote_calls RENAME attempt TO attempt_id;
  ALTER TABLE meanwhile.message_keys RENAME digest TO value;
  ALTER TABLE meanwhile.mail RENAME TO commands;
  ALTER TABLE meanwhile.conversations ADD incarnation text NOT NULL DEFAULT gen_random_uuid(), ADD root_agent text,
    ADD origin_checksum integer NOT NULL DEFAULT 0;
  ALTER TABLE meanwhile.conversations ALTER incarnation DROP DEFAULT, ADD deleted_tokens float8 NOT NULL DEFAULT 0;
  WITH RECURSIVE tree (name, root_agent) AS (
    SELECT name, agent FROM meanwhile.conversations WHERE parent IS NULL
    UNION ALL SELECT c.name, tree.root_agent FROM tree JOIN meanwhile.conversations c ON c.parent = tree.name
  ) UPDATE meanwhile.conversations c SET root_agent = tree.root_agent FROM tree
    WHERE tree.name = c.name AND parent IS NOT NULL;
  CREATE INDEX ON meanwhile.conversations (root_agent) WHERE unfinished AND root_agent IS NOT NULL;
  CREATE INDEX ON meanwhile.conversations (root_agent, due_at) WHERE due_at IS NOT NULL AND root_agent IS NOT NULL;
  ALTER TABLE meanwhile.calls RENAME TO old_calls;
  ALTER INDEX meanwhile.calls_pkey RENAME TO old_calls_pkey;
  CREATE TABLE meanwhile.calls (${REF}, call_id text COLLATE "C" NOT NULL, call text NOT NULL, PRIMARY KEY (ref, call_id));
  CREATE TABLE meanwhile.exchanges (
    ${REF},
    through integer NOT NULL,
    stopped boolean NOT NULL,
    checksum integer NOT NULL,
    PRIMARY KEY (ref, through)
  );`;

// After an outage every node gets a whole lease to return, as one attempt to connect can hang for half of that. Each
// heartbeat also names the server that took it, by its start time, so that a new node can tell that a standby has been
// promoted since.
const LIVE_NODES = `
  ALTER TABLE meanwhile.nodes ADD server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time();
  CREATE OR REPLACE VIEW meanwhile.live_nodes AS
    SELECT id, queue_pool FROM meanwhile.nodes
    WHERE greatest(seen_at, pg_postmaster_start_time(), (SELECT max(back_at) FROM meanwhile.nodes)) + lease
      > statement_timestamp();`;

const NEXT_CONVERSATIONS = `
  SELECT ref, record, box_count AS "boxCount",
    ARRAY(SELECT call FROM meanwhile.old_calls WHERE ref = c.ref ORDER BY box_id) AS calls,
    EXISTS (SELECT FROM meanwhile.message_keys WHERE ref = c.ref AND left(key, 1) <> chr(10)) AS "hasKeys",
    EXISTS (SELECT FROM meanwhile.commands WHERE ref = c.ref AND message IS NOT NULL) AS "hasMessages"
  FROM meanwhile.conversations c WHERE ref > $1 ORDER BY ref LIMIT 200`;

interface Row {
  readonly ref: string;
  readonly record: string;
  readonly boxCount: number;
  readonly calls: string[];
  readonly hasKeys: boolean;
  readonly hasMessages: boolean;
}

export async function toFormat3(client: PoolClient): Promise<void> {
  await client.query(TABLES);
  await client.query(LIVE_NODES);
  await client.query(activityTables());
  for (let last: string | undefined = '0'; last !== undefined; ) {
    const rows: Row[] = (await client.query<Row>(NEXT_CONVERSATIONS, [last])).rows;
    await convert(client, rows);
    last = rows.at(-1)?.ref;
  }
  await client.query('DROP TABLE meanwhile.old_calls');
  await moveLongTexts(client, 'boxes', 'id');
  await moveLongTexts(client, 'inbox', 'position');
  await dropAccents(client);
  await addChecksums(client);
  await client.query(CALL_KEY_TABLES + USAGE_TABLES + SCHEDULE_TABLES);
}

async function dropAccents(client: PoolClient): Promise<void> {
  const next = `
    SELECT DISTINCT term FROM meanwhile.terms WHERE term > $1 AND octet_length(term) > length(term) ORDER BY term LIMIT 2000`;
  for (let last: string | undefined = ''; last !== undefined; ) {
    const terms: string[] = (await client.query<{ term: string }>(next, [last])).rows.map(({ term }) => term);
    await write(
      client,
      `, old AS (DELETE FROM meanwhile.terms t USING r WHERE t.term = r.term AND t.term = ANY($1) RETURNING ref, bare, in_title)
       INSERT INTO meanwhile.terms TABLE old ON CONFLICT DO NOTHING`,
      { term: 'text', bare: 'text' },
      terms.map((term) => [term, withoutAccents(term)]).filter(([term, bare]) => term !== bare),
    );
    last = terms.at(-1);
  }
}

async function moveLongTexts(client: PoolClient, table: string, key: string): Promise<void> {
  const long = `SELECT ref, ${key} AS at FROM meanwhile.${table} WHERE octet_length(box) > ${LONG_BOX_BYTES}`;
  const where = `ref = $1 AND ${key} = $2`;
  for (const { ref, at } of (await client.query<{ ref: string; at: string }>(long)).rows) {
    const { rows } = await client.query<{ box: string }>(`SELECT box FROM meanwhile.${table} WHERE ${where}`, [
      ref,
      at,
    ]);
    const split = splitLongBox(rows[0]?.box ?? '');
    if (!split) continue;
    await client.query(
      `WITH file AS (INSERT INTO meanwhile.files VALUES ($1, $4, $5) ON CONFLICT DO NOTHING)
       UPDATE meanwhile.${table} SET box = $3 WHERE ${where}`,
      [ref, at, split.box, split.digest, split.contents],
    );
  }
}

async function convert(client: PoolClient, rows: readonly Row[]): Promise<void> {
  const converted = [];
  for (const row of rows) {
    const conversation = new Format2Conversation(row);
    const keys = row.hasKeys ? await takeKeys(client, row.ref) : new Map<string, string>();
    const posted = row.hasMessages ? await identifyPosted(client, row.ref, keys) : undefined;
    if (row.hasKeys) {
      await readHistory(client, row, conversation.history);
      await writeKeys(client, row.ref, conversation.history.keys(keys, posted));
    }
    converted.push({ ref: row.ref, ...conversation.rows() });
  }
  await write(
    client,
    `UPDATE meanwhile.conversations c SET record = r.record, due_at = r.due_at
     FROM r WHERE c.ref = r.ref AND c.ref = ANY($1)`,
    { ref: 'bigint', record: 'text', due_at: 'float8' },
    converted.map(({ ref, record, dueAt }) => [ref, record, dueAt]),
  );
  await write(
    client,
    'INSERT INTO meanwhile.calls TABLE r',
    { ref: 'bigint', call_id: 'text', call: 'text' },
    converted.flatMap(({ ref, calls }) => calls.map((call) => [ref, ...call])),
  );
  await write(
    client,
    'INSERT INTO meanwhile.exchanges TABLE r',
    { ref: 'bigint', through: 'int', stopped: 'boolean', checksum: 'int' },
    converted.flatMap(({ ref, exchanges }) =>
      exchanges.map((end) => [ref, end.through, end.stopped, checksumOfExchange(end)]),
    ),
  );
}

/** Gives each posted message an ID, and returns the IDs by their keys. */
async function identifyPosted(
  client: PoolClient,
  ref: string,
  keys: Map<string, string>,
): Promise<Map<string, string>> {
  const ids = new Map<string, string>();
  for await (const rows of batches(client, 'commands', 'position', 'command', ref)) {
    for (const { key: position, json } of rows) {
      const message = upgradePostedMessage(json, keys, ids);
      if (!message) continue;
      const update = 'UPDATE meanwhile.commands SET command = $3 WHERE ref = $1 AND position = $2';
      await client.query(update, [ref, position, message]);
    }
  }
  return ids;
}

async function readHistory(client: PoolClient, row: Row, history: Format2History) {
  const { ref } = row;
  const add = async (id: number, json: string) => {
    const box = boxOfJson(json);
    if (box) history.add(numbered(id, await withPicture(client, ref, box)));
  };
  for await (const rows of batches(client, 'boxes', 'id', 'box', ref))
    for (const { key, json } of rows) await add(Number(key), json);
  // The next owner appends the inbox to history as it is.
  let id = row.boxCount;
  for await (const rows of batches(client, 'inbox', 'position', 'box', ref))
    for (const { json } of rows) await add(++id, json);
}

async function takeKeys(client: PoolClient, ref: string): Promise<Map<string, string>> {
  const take = 'DELETE FROM meanwhile.message_keys WHERE ref = $1 RETURNING key, value';
  const { rows } = await client.query<{ key: string; value: string }>(take, [ref]);
  return new Map(rows.map(({ key, value }) => [key, value]));
}

async function writeKeys(client: PoolClient, ref: string, keys: ReadonlyMap<string, string>): Promise<void> {
  await write(
    client,
    'INSERT INTO meanwhile.message_keys TABLE r',
    { ref: 'bigint', key: 'text', value: 'text' },
    [...keys].map((entry) => [ref, ...entry]),
  );
}

async function withPicture(client: PoolClient, ref: string, box: NewBox): Promise<NewBox> {
  const reference = box.type === USER_ATTACHMENT && readFileReference(box);
  if (!reference) return box;
  const find = 'SELECT contents FROM meanwhile.files WHERE ref = $1 AND digest = $2';
  const [file] = (await client.query<{ contents: string }>(find, [ref, reference.digest])).rows;
  const picture = file && pictureOfJson(file.contents);
  return picture ? withFileContents(box, picture) : box;
}
