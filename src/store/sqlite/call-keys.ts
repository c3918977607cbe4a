import { type CallKeyRow, callOfKeyRow, callOfTokenRow, checksumOfCallKey, type TokenRow } from '../call-keys.js';
import type { CallAddress } from '../store.js';
import { REF } from './reads.js';
import type { Statements } from './statements.js';

/** The entries of a key table that `tokenKey` names, and the digest that ends each one's value. */
const IS_TOKEN = `substr(key, 1, 7) = char(10) || 'token '`;
const TOKEN_DIGEST = 'substr(value, -64)';

export const CALL_KEY_TABLES = `
  CREATE TABLE call_keys (
    digest TEXT PRIMARY KEY,
    ref INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    call_id TEXT NOT NULL,
    checksum INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX call_keys_by_conversation ON call_keys (ref);
  CREATE INDEX call_tokens ON message_keys (${TOKEN_DIGEST}) WHERE ${IS_TOKEN};`;

const TAKE = `
  INSERT INTO call_keys AS k VALUES (?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET (ref, call_id, checksum) = (excluded.ref, excluded.call_id, excluded.checksum)
  WHERE (k.ref, k.call_id) = (excluded.ref, excluded.call_id)
    OR NOT EXISTS (SELECT 1 FROM calls WHERE ref = k.ref AND call_id = k.call_id)`;

const BY_KEY =
  'SELECT id, incarnation, call_id AS callId, checksum FROM call_keys CROSS JOIN chats USING (ref) WHERE digest = ?';

const BY_TOKEN = `
  SELECT id, incarnation, key, value FROM message_keys INDEXED BY call_tokens CROSS JOIN chats USING (ref)
  WHERE ${IS_TOKEN} AND ${TOKEN_DIGEST} = ?`;

/** Within a write. */
export function takeCallKey(db: Statements, digest: string, { id, incarnation, callId }: CallAddress): boolean {
  const open = db.sql<number>(`SELECT ref FROM calls WHERE ref = ${REF} AND call_id = ?`).pluck();
  const ref = open.get(id, incarnation, callId);
  return ref === undefined || db.sql(TAKE).run(digest, ref, callId, checksumOfCallKey(digest, callId)).changes > 0;
}

export function findCall(db: Statements, digest: string): CallAddress | undefined {
  const keyed = db.sql<CallKeyRow>(BY_KEY).get(digest);
  if (keyed) return callOfKeyRow(digest, keyed);
  const token = db.sql<TokenRow>(BY_TOKEN).get(digest);
  return token && callOfTokenRow(token);
}
