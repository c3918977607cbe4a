import type { Overview } from '../../domain/overview.js';
import { seal } from '../checksum.js';
import { overviewWrite } from '../overview-rows.js';
import { checksumOfExchange, sealBox, sealKey, sealRecord } from '../rows.js';
import { termsOfBoxes, termsOfText } from '../search.js';
import type { Change, Origin } from '../store.js';
import { labelsOf } from './labels.js';

// Creating a conversation and committing to it write the same rows. Each statement starts with a query `c`, which
// writes the row in `conversations` and returns its `ref` and `name`. If `c` is empty, nothing else is written.

/** The columns of `conversations` that every write sets, and their parameters. */
export const COLUMNS = {
  columns: 'record, unfinished, due_at, tokens, updated_at',
  values: '$1, $2, $3, $4, $5',
};

/** Uses the parameters up to $21, which `partValues` gives. */
export const PARTS = `
  boxes AS (
    INSERT INTO meanwhile.boxes SELECT ref, b.* FROM c, unnest($6::int[], $7::text[], $8::float8[], $9::float8[]) b
  ), terms AS (
    INSERT INTO meanwhile.terms
    SELECT ref, unnest($10::text[]), false FROM c UNION ALL SELECT ref, unnest($11::text[]), true FROM c
    ON CONFLICT DO NOTHING
  ), settings AS (
    INSERT INTO meanwhile.settings SELECT ref, $12 FROM c WHERE $12::text IS NOT NULL
    ON CONFLICT (ref) DO UPDATE SET settings = excluded.settings
  ), old_title AS (
    DELETE FROM meanwhile.terms WHERE $12 IS NOT NULL AND ref = (SELECT ref FROM c) AND in_title AND term <> ALL($11)
  ), labels AS (
    INSERT INTO meanwhile.labels SELECT ref, unnest($13::text[]), $5, name FROM c
    ON CONFLICT (ref, label) DO UPDATE SET updated_at = excluded.updated_at
  ), old_labels AS (
    DELETE FROM meanwhile.labels WHERE ref = (SELECT ref FROM c) AND label <> ALL($13)
  ), calls AS (
    INSERT INTO meanwhile.calls SELECT ref, k.* FROM c, unnest($14::text[], $15::text[]) k
    ON CONFLICT (ref, call_id) DO UPDATE SET call = excluded.call
  ), ended AS (
    DELETE FROM meanwhile.calls WHERE ref = (SELECT ref FROM c) AND call_id = ANY($16::text[])
  ), keys AS (
    INSERT INTO meanwhile.message_keys SELECT ref, k.* FROM c, unnest($17::text[], $18::text[]) k
  ), exchanges AS (
    INSERT INTO meanwhile.exchanges SELECT ref, e.* FROM c, unnest($19::int[], $20::boolean[], $21::int[]) e
  )`;

export type Parts = Pick<Change, 'at' | 'overview' | 'boxes' | 'keys' | 'exchanges'>;

/** `before` is what is stored now, if anything is. */
export function partValues(
  { agent, parent }: Origin,
  before: { readonly overview: Overview; readonly boxCount: number } | undefined,
  parts: Parts,
): unknown[] {
  const { at, overview, boxes, keys, exchanges } = parts;
  const write = overviewWrite(before?.overview, overview);
  return [
    ...[
      sealRecord(write.record, (before?.boxCount ?? 0) + boxes.length),
      write.unfinished,
      write.dueAt,
      write.tokens,
      at,
    ],
    boxes.map(({ box }) => box.id),
    boxes.map(sealBox),
    boxes.map(({ time }) => time.from),
    boxes.map(({ time }) => time.to),
    termsOfBoxes(boxes.map(({ box }) => box)),
    termsOfText(write.settings?.title ?? ''),
    write.settings && seal(JSON.stringify(write.settings)),
    labelsOf({ agent, parent, context: overview.control.settings.context }, write),
    write.calls.map(({ callId }) => callId),
    write.calls.map((call) => seal(JSON.stringify(call))),
    write.ended,
    ...[[...keys.keys()], [...keys].map((entry) => sealKey(...entry))],
    ...[
      exchanges.map(({ through }) => through),
      exchanges.map(({ stopped }) => stopped),
      exchanges.map(checksumOfExchange),
    ],
  ];
}
