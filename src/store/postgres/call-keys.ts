import {
  type CallKeyRow,
  callOfKeyRow,
  callOfTokenRow,
  checksumOfCallKey,
  MAX_KEYED_CALLS,
  type TokenRow,
} from '../call-keys.js';
import { digestOfContext } from '../context-digest.js';
import type { CallKeys } from '../store.js';
import type { Database } from './database.js';
import { labelsOfFilter } from './labels.js';

/** The entries of a key table that `tokenKey` names, and the digest that ends each one's value. */
const IS_TOKEN = `left(key, 7) = chr(10) || 'token '`;
const TOKEN_DIGEST = 'right(value, 64) COLLATE "C"';

export const CALL_KEY_TABLES = `
  CREATE TABLE meanwhile.call_keys (
    digest text COLLATE "C",
    context text COLLATE "C",
    ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE,
    call_id text COLLATE "C" NOT NULL,
    checksum integer NOT NULL,
    PRIMARY KEY (digest, context)
  );
  CREATE INDEX ON meanwhile.call_keys (ref);
  CREATE INDEX call_tokens ON meanwhile.message_keys ((${TOKEN_DIGEST})) WHERE ${IS_TOKEN};`;

// A conflict shows the newest row `k`, whose call may be too new for this statement to see. So a key is taken over only from
// the very call that the statement has seen to have ended. Gives no row if the call that asks is not open.
// A conversation may have used the key before its context changed. No context could tell that call from the new one.
const TAKE = `
  WITH own AS (
    SELECT ref FROM meanwhile.conversations c WHERE name = $2 AND incarnation = $3
      AND EXISTS (SELECT FROM meanwhile.calls WHERE ref = c.ref AND call_id = $4) FOR KEY SHARE
  ), ended AS (
    SELECT ref, call_id FROM meanwhile.call_keys k
    WHERE digest = $1 AND NOT EXISTS (SELECT FROM meanwhile.calls WHERE ref = k.ref AND call_id = k.call_id)
  ), taken AS (
    INSERT INTO meanwhile.call_keys AS k SELECT $1, $6, ref, $4, $5 FROM own
    ON CONFLICT (digest, context) DO UPDATE SET (ref, call_id, checksum) = (excluded.ref, excluded.call_id, excluded.checksum)
    WHERE (k.ref, k.call_id) = (excluded.ref, excluded.call_id) OR (k.ref, k.call_id) IN (TABLE ended) RETURNING ref
  ), earlier AS (
    DELETE FROM meanwhile.call_keys
    WHERE digest = $1 AND ref = (TABLE taken) AND context <> $6 AND (call_id = $4 OR (ref, call_id) IN (TABLE ended))
  )
  SELECT EXISTS (TABLE taken) AS taken FROM own`;

const HAS_LABELS = `NOT EXISTS (
  SELECT FROM unnest($2::text[]) wanted (label)
  WHERE (SELECT true FROM meanwhile.labels WHERE ref = k.ref AND label = wanted.label) IS NULL)`;

const BY_KEY = `
  SELECT name AS id, incarnation, call_id AS "callId", checksum
  FROM meanwhile.call_keys k JOIN meanwhile.conversations USING (ref) WHERE digest = $1 AND ${HAS_LABELS} LIMIT ${MAX_KEYED_CALLS}`;

// The lateral subquery keeps the planner from reading every conversation, as it has no statistics on a partial index.
const BY_TOKEN = `
  SELECT c.*, key, value FROM meanwhile.message_keys k,
    LATERAL (SELECT name AS id, incarnation FROM meanwhile.conversations WHERE ref = k.ref LIMIT 1) c
  WHERE ${IS_TOKEN} AND ${TOKEN_DIGEST} = $1 AND ${HAS_LABELS}`;

export function callKeys(db: Database): CallKeys {
  return {
    async take(digest, { id, incarnation, callId }, context) {
      const values = [digest, id, incarnation, callId, checksumOfCallKey(digest, callId), digestOfContext(context)];
      return (await db.query<{ taken: boolean }>(TAKE, values))[0]?.taken ?? true;
    },
    async find(digest, within) {
      const wanted = [digest, labelsOfFilter({ context: within })];
      const keyed = await db.query<CallKeyRow>(BY_KEY, wanted);
      if (keyed.length > 0) return keyed.map((row) => callOfKeyRow(digest, row));
      return (await db.query<TokenRow>(BY_TOKEN, wanted)).map(callOfTokenRow);
    },
  };
}
