import { RELEASED_FORMATS } from './released.js';

const LATEST = RELEASED_FORMATS.at(-1);

export const ADD_A_FORMAT =
  `Format ${LATEST} is frozen, because users' data is in it. Leave its migrations as they are, and add format ${LATEST + 1} ` +
  `with a migration for each store and fixtures from test/fixtures/make.js`;

const OF_SQLITE = `
  SELECT coalesce(sql, name) AS line FROM sqlite_schema WHERE name NOT LIKE 'sqlite_stat%'
  UNION ALL SELECT 'format ' || user_version FROM pragma_user_version`;

const OF_POSTGRES = `
  WITH own AS (SELECT oid, relname FROM pg_class WHERE relnamespace = 'meanwhile'::regnamespace AND relkind IN ('r', 'v'))
  SELECT concat_ws(' ', relname, rank() OVER (PARTITION BY relname ORDER BY attnum), attname, format_type(atttypid, atttypmod),
      attcollation::regcollation, attnotnull, attidentity, pg_get_expr(adbin, adrelid)) AS line
    FROM own JOIN pg_attribute ON attrelid = own.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attnum > 0 AND NOT attisdropped
  UNION ALL SELECT relname || ' ' || pg_get_constraintdef(c.oid) FROM own JOIN pg_constraint c ON conrelid = own.oid
  UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'meanwhile'
  UNION ALL SELECT definition FROM pg_views WHERE schemaname = 'meanwhile'
  UNION ALL SELECT pg_get_triggerdef(t.oid) FROM own JOIN pg_trigger t ON tgrelid = own.oid WHERE NOT tgisinternal
  UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'meanwhile'::regnamespace
  UNION ALL SELECT 'format ' || version FROM meanwhile.format`;

/** The tables, indexes and number of a place's store, as sorted lines without comments or layout. */
export async function schemaOf({ url, sql }): Promise<string[]> {
  const rows = await sql(url ? OF_POSTGRES : OF_SQLITE);
  return rows.map(({ line }) => line.replace(/--.*/g, '').replace(/\s+/g, ' ')).sort();
}
