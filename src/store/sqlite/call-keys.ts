import type { Context } from '../../base/context.js';
import {
  type CallKeyRow,
  callOfKeyRow,
  callOfTokenRow,
  checksumOfCallKey,
  MAX_KEYED_CALLS,
  type TokenRow,
} from '../call-keys.js';
import { digestOfContext } from '../context-digest.js';
import { tagsOfContext } from '../search.js';
import type { CallAddress } from '../store.js';
import { REF } from './reads.js';
import type { Statements } from './statements.js';

/** The entries of a key table that `tokenKey` names, and the digest that ends each one's value. */
const IS_TOKEN = `substr(key, 1, 7) = char(10) || 'token '`;
const TOKEN_DIGEST = 'substr(value, -64)';

export const CALL_KEY_TABLES = `
  CREATE TABLE call_keys (
    digest TEXT NOT NULL,
    context TEXT NOT NULL,
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (digest, context)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX call_keys_by_conversation ON call_keys (ref);
  CREATE INDEX call_tokens ON message_keys (${TOKEN_DIGEST}) WHERE ${IS_TOKEN};`;

const TAKE = `
  INSERT INTO call_keys AS k VALUES (@digest, @context, @ref, @callId, @checksum)
  ON CONFLICT DO UPDATE SET (ref, call_id, checksum) = (excluded.ref, excluded.call_id, excluded.checksum)
  WHERE (k.ref, k.call_id) = (excluded.ref, excluded.call_id)
    OR NOT EXISTS (SELECT 1 FROM calls WHERE ref = k.ref AND call_id = k.call_id)`;

// A conversation may have used the key before its context changed. No context could tell that call from the new one.
const FORGET_EARLIER = `
  DELETE FROM call_keys AS k WHERE digest = @digest AND ref = @ref AND context <> @context
    AND (call_id = @callId OR NOT EXISTS (SELECT 1 FROM calls WHERE ref = k.ref AND call_id = k.call_id))`;

const HAS_TAGS = `NOT EXISTS (
  SELECT 1 FROM json_each(@tags) wanted WHERE NOT EXISTS (SELECT 1 FROM tags WHERE ref = k.ref AND tag = wanted.value))`;

const BY_KEY = `
  SELECT id, incarnation, call_id AS callId, checksum FROM call_keys k CROSS JOIN chats USING (ref)
  WHERE digest = @digest AND ${HAS_TAGS} LIMIT ${MAX_KEYED_CALLS}`;

const BY_TOKEN = `
  SELECT id, incarnation, key, value FROM message_keys k INDEXED BY call_tokens CROSS JOIN chats USING (ref)
  WHERE ${IS_TOKEN} AND ${TOKEN_DIGEST} = @digest AND ${HAS_TAGS} LIMIT 1`;

/** Within a write. */
export function takeCallKey(db: Statements, digest: string, call: CallAddress, context: Context): boolean {
  const { id, incarnation, callId } = call;
  const open = db.sql<number>(`SELECT ref FROM calls WHERE ref = ${REF} AND call_id = ?`).pluck();
  const ref = open.get(id, incarnation, callId);
  if (ref === undefined) return true;
  const row = { digest, context: digestOfContext(context), ref, callId, checksum: checksumOfCallKey(digest, callId) };
  if (db.sql(TAKE).run(row).changes === 0) return false;
  db.sql(FORGET_EARLIER).run(row);
  return true;
}

export function findCalls(db: Statements, digest: string, within: Context): CallAddress[] {
  const wanted = { digest, tags: JSON.stringify(tagsOfContext(within)) };
  const keyed = db.sql<CallKeyRow>(BY_KEY).all(wanted);
  if (keyed.length > 0) return keyed.map((row) => callOfKeyRow(digest, row));
  return db.sql<TokenRow>(BY_TOKEN).all(wanted).map(callOfTokenRow);
}
