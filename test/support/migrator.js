// Opens a store with the build, and kills itself in the migration's transaction, once that has made `dieAfter` writes.
// It watches the database drivers, so it needs no name from the runtime. If it lives, it prints how many writes there were.
import Database from 'better-sqlite3';
import pg from 'pg';
import { open } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';

const { url, data, codex, dieAfter = Number.POSITIVE_INFINITY } = JSON.parse(process.argv[2]);

const WRITE = /\b(INSERT|UPDATE|DELETE|REPLACE|ALTER|CREATE|DROP)\b/i;
const SETS_FORMAT = /user_version\s*=|UPDATE meanwhile\.format/i;

const inTransaction = new Set();
let writes = 0;
let formatIsSet = false;
let migrationWrites = 0;

/** Each statement comes here before it runs, so those before it on its connection are done. */
function before(connection, sql) {
  if (/^\s*BEGIN/i.test(sql)) inTransaction.add(connection);
  if (!inTransaction.has(connection)) return;
  if (writes >= dieAfter) process.kill(process.pid, 'SIGKILL');
  if (SETS_FORMAT.test(sql)) formatIsSet = true;
  if (WRITE.test(sql) || SETS_FORMAT.test(sql)) writes += 1;
  if (!/^\s*(COMMIT|ROLLBACK)\s*$/i.test(sql)) return;
  inTransaction.delete(connection);
  if (formatIsSet) migrationWrites = writes;
  formatIsSet = false;
}

function watch(prototype, method, onCall) {
  const original = prototype[method];
  prototype[method] = function (...args) {
    onCall(this, ...args);
    return original.apply(this, args);
  };
}

const statements = Object.getPrototypeOf(new Database(':memory:').prepare('SELECT 1'));
for (const method of ['run', 'get', 'all', 'iterate']) {
  watch(statements, method, ({ database, source }) => {
    // With so small a cache, the uncommitted pages are on the disk at the kill, as they are for a large store.
    if (/^BEGIN/.test(source)) database.pragma('cache_size = 1');
    before(database, source);
  });
}
watch(Database.prototype, 'exec', before);
watch(pg.Client.prototype, 'query', (client, query) => before(client, query.text ?? query));

const runtime = await open({ ...(url ? { store: postgres(url) } : { data }), codex });
await runtime.close();
console.log(migrationWrites);
