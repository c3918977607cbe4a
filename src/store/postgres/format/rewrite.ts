// Reads and writes many rows in bounded memory, for the migrations.
import type { PoolClient } from 'pg';

export const REF = 'ref bigint NOT NULL REFERENCES meanwhile.conversations ON DELETE CASCADE';

const BATCH_ROWS = 500;
const BATCH_BYTES = 4_000_000;

export interface Row {
  readonly ref: string;
  readonly key: string;
  readonly json: string;
  /** The values of the further columns that were asked for. */
  readonly others: readonly unknown[];
}

/**
 * Reads a table, or the rows of one `ref`, in the order of `ref` and `key`. A batch ends with the row that takes it past
 * `BATCH_BYTES`.
 */
export async function* batches(
  client: PoolClient,
  table: string,
  key: string,
  json: string,
  ref?: string,
  others: readonly string[] = [],
): AsyncGenerator<Row[]> {
  const next = `
    SELECT ref, key, json, others FROM (
      SELECT *, sum(octet_length(json)) OVER (ORDER BY ref, key) - octet_length(json) AS bytes_before FROM (
        SELECT ref, ${key} AS key, ${json} AS json, json_build_array(${others}) AS others FROM meanwhile.${table}
        WHERE ${ref === undefined ? `(ref, ${key}) > ($1, $2)` : `ref = $1 AND ${key} > $2`} AND ${json} IS NOT NULL
        ORDER BY ref, ${key} LIMIT ${BATCH_ROWS}) next
    ) sized WHERE bytes_before < ${BATCH_BYTES} ORDER BY ref, key`;
  let last: Pick<Row, 'ref' | 'key'> | undefined = { ref: ref ?? '0', key: '0' };
  while (last) {
    const rows: Row[] = (await client.query<Row>(next, [last.ref, last.key])).rows;
    if (rows.length > 0) yield rows;
    last = rows.at(-1);
  }
}

/** Runs a statement on `rows`, which it reads as the table `r`. `columns` gives the type of each column. */
export async function write(client: PoolClient, statement: string, columns: Record<string, string>, rows: unknown[][]) {
  if (rows.length === 0) return;
  const arrays = Object.values(columns).map((type, at) => `$${at + 1}::${type}[]`);
  await client.query(
    `WITH r (${Object.keys(columns)}) AS (SELECT * FROM unnest(${arrays})) ${statement}`,
    arrays.map((_array, at) => rows.map((row) => row[at])),
  );
}
