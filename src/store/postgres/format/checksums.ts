import type { PoolClient } from 'pg';
import { checksumOfOldOrigin, SEALED, type SealedColumn } from '../../formats/unsealed.js';
import type { OriginRow } from '../../rows.js';
import { batches, write } from './rewrite.js';

/** Each table, the column that orders the rows of one conversation, and the columns to seal. */
const TABLES: readonly [table: string, key: string, ...columns: SealedColumn[]][] = [
  ['conversations', 'ref', SEALED.record],
  ['settings', 'ref', SEALED.settings],
  ['calls', 'call_id', SEALED.call],
  ['boxes', 'id', SEALED.box],
  ['inbox', 'position', SEALED.queuedBox],
  ['files', 'digest', SEALED.file],
  ['message_keys', 'key', SEALED.key],
  ['commands', 'position', SEALED.command, SEALED.message, SEALED.reply],
  ['remote_calls', 'call_id', SEALED.remoteCall, SEALED.ifLost, SEALED.saved],
];

const NEXT_ORIGINS = `
  SELECT ref, name AS id, session, agent, parent, root_agent, forked_from, created_at FROM meanwhile.conversations
  WHERE ref > $1 ORDER BY ref LIMIT 500`;

/** The last step to format 3. */
export async function addChecksums(client: PoolClient): Promise<void> {
  for (const [table, key, ...columns] of TABLES)
    for (const column of columns) await sealColumn(client, table, key, column);
  for (let last: string | undefined = '0'; last !== undefined; ) {
    const rows: (OriginRow & { ref: string })[] = (await client.query(NEXT_ORIGINS, [last])).rows;
    await write(
      client,
      'UPDATE meanwhile.conversations c SET origin_checksum = r.checksum FROM r WHERE c.ref = r.ref AND c.ref = ANY($1)',
      { ref: 'bigint', checksum: 'int' },
      rows.map((row) => [row.ref, checksumOfOldOrigin(row)]),
    );
    last = rows.at(-1)?.ref;
  }
}

/** Only the seals go back to the server. A row is found again by its address, which holds until it is updated. */
async function sealColumn(client: PoolClient, table: string, key: string, { column, others, sealFor }: SealedColumn) {
  for await (const rows of batches(client, table, key, column, undefined, ['ctid', ...others])) {
    await write(
      client,
      `UPDATE meanwhile.${table} t SET ${column} = r.seal || ${column} FROM r WHERE t.ctid = r.address AND t.ctid = ANY($1)`,
      { address: 'tid', seal: 'text' },
      rows.map(({ json, others: [address, ...values] }) => [address, sealFor(json, values)]),
    );
  }
}
