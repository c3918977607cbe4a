import type { PoolClient } from 'pg';
import { newBox } from '../../../boxes/box.js';
import { detachFile } from '../../../domain/files.js';
import { newOverview } from '../../../domain/overview.js';
import { splitFormat1 } from '../../formats/format-1.js';
import { boxOfJson } from '../../formats/unsealed.js';
import { columnsOf } from '../../overview-rows.js';
import { boxToJson } from '../../rows.js';
import { termsOfBoxes, termsOfText } from '../../search.js';
import { labelsOf } from '../labels.js';
import { batches, REF, type Row, write } from './rewrite.js';

const AGENT = 'default';

// A node of format 1 names `id` or `control` whenever it creates, claims, commits, posts, deletes or starts a call.
// Renaming both makes such a node fail, where it would otherwise write rows that lack what format 2 needs.
const TABLES = `
  ALTER TABLE meanwhile.conversations RENAME id TO name;
  ALTER TABLE meanwhile.conversations RENAME control TO record;
  ALTER TABLE meanwhile.conversations
    ADD agent text NOT NULL DEFAULT '${AGENT}',
    ADD parent text COLLATE "C" REFERENCES meanwhile.conversations (name) ON DELETE CASCADE,
    ADD forked_from text,
    ADD due_at double precision,
    ADD tokens double precision NOT NULL DEFAULT 0;
  DROP INDEX meanwhile.conversations_ref_idx, meanwhile.conversations_updated_at_id_idx;
  CREATE INDEX ON meanwhile.conversations (agent) WHERE unfinished;
  CREATE INDEX ON meanwhile.conversations (agent, due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX ON meanwhile.conversations (parent) WHERE parent IS NOT NULL;
  ALTER TABLE meanwhile.remote_calls ADD saved text;
  CREATE TABLE meanwhile.settings (${REF}, settings text NOT NULL, PRIMARY KEY (ref));
  CREATE TABLE meanwhile.calls (${REF}, box_id integer NOT NULL, call text NOT NULL, PRIMARY KEY (ref, box_id));
  CREATE TABLE meanwhile.files (
    ${REF},
    digest text COLLATE "C" NOT NULL,
    contents text NOT NULL,
    PRIMARY KEY (ref, digest)
  );
  CREATE TABLE meanwhile.terms (
    ${REF},
    term text COLLATE "C" NOT NULL,
    in_title boolean NOT NULL,
    PRIMARY KEY (ref, term, in_title)
  );
  CREATE INDEX ON meanwhile.terms (term);
  CREATE TABLE meanwhile.labels (
    ${REF},
    label text COLLATE "C" NOT NULL,
    updated_at double precision NOT NULL,
    name text COLLATE "C" NOT NULL,
    PRIMARY KEY (ref, label)
  );
  CREATE INDEX ON meanwhile.labels (label, updated_at, name);`;

function addTerms(client: PoolClient, rows: unknown[][], inTitle: boolean): Promise<void> {
  const insert = `INSERT INTO meanwhile.terms SELECT *, ${inTitle} FROM r ON CONFLICT DO NOTHING`;
  return write(client, insert, { ref: 'bigint', term: 'text' }, rows);
}

/** Moves the calls and the title out of each control record, and indexes the conversation. */
async function splitRecords(client: PoolClient, rows: readonly Row[]): Promise<void> {
  const records = rows.map(({ ref, json }) => {
    const parts = splitFormat1(json);
    if (parts) return { ref, ...parts, record: JSON.stringify(parts.record) };
    // A damaged record is left as it is, and gets labels so that it is listed.
    const empty = newOverview();
    return { ref, ...columnsOf(empty), record: json, calls: [], settings: empty.control.settings };
  });
  await write(
    client,
    `UPDATE meanwhile.conversations c SET record = r.record, unfinished = r.unfinished, tokens = r.tokens
     FROM r WHERE c.ref = r.ref AND c.ref = ANY($1)`,
    { ref: 'bigint', record: 'text', unfinished: 'boolean', tokens: 'float8' },
    records.map(({ ref, record, unfinished, tokens }) => [ref, record, unfinished, tokens]),
  );
  await write(
    client,
    'INSERT INTO meanwhile.settings TABLE r',
    { ref: 'bigint', settings: 'text' },
    records.map(({ ref, settings }) => [ref, JSON.stringify(settings)]),
  );
  await write(
    client,
    'INSERT INTO meanwhile.calls TABLE r',
    { ref: 'bigint', box_id: 'int', call: 'text' },
    records.flatMap(({ ref, calls }) => calls.map((call) => [ref, call.boxId, JSON.stringify(call)])),
  );
  await write(
    client,
    `INSERT INTO meanwhile.labels
     SELECT ref, label, updated_at, name FROM r JOIN meanwhile.conversations USING (ref) WHERE ref = ANY($1)`,
    { ref: 'bigint', label: 'text' },
    records.flatMap((record) => labelsOf({ agent: AGENT, context: {} }, record).map((label) => [record.ref, label])),
  );
  const terms = records.flatMap(({ ref, settings }) => termsOfText(settings.title).map((term) => [ref, term]));
  await addTerms(client, terms, true);
}

/** A damaged box has no picture and no words, so its row is left as it is. */
const boxOf = (json: string) => boxOfJson(json) ?? newBox('', '');

async function detachPictures(client: PoolClient, table: string, keyColumn: string, rows: readonly Row[]) {
  for (const { ref, key, json } of rows) {
    const files = new Map<string, Buffer>();
    const box = detachFile(boxOf(json), files);
    for (const [digest, contents] of files) {
      await client.query(
        `WITH file AS (INSERT INTO meanwhile.files VALUES ($1, $4, $5) ON CONFLICT DO NOTHING)
         UPDATE meanwhile.${table} SET box = $3 WHERE ref = $1 AND ${keyColumn} = $2`,
        [ref, key, boxToJson(box), digest, contents],
      );
    }
  }
}

export async function toFormat2(client: PoolClient): Promise<void> {
  await client.query(TABLES);
  for await (const rows of batches(client, 'conversations', 'box_count', 'record')) await splitRecords(client, rows);
  for await (const rows of batches(client, 'inbox', 'position', 'box')) {
    await detachPictures(client, 'inbox', 'position', rows);
  }
  for await (const rows of batches(client, 'boxes', 'id', 'box')) {
    await detachPictures(client, 'boxes', 'id', rows);
    const terms = rows.flatMap(({ ref, json }) => termsOfBoxes([boxOf(json)]).map((term) => [ref, term]));
    await addTerms(client, terms, false);
  }
}
