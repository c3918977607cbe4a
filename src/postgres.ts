import { z } from 'zod';
import { parseArgument } from './runtime/arguments.js';
import { PostgresStore } from './store/postgres/store.js';
import { type StoreSetting, storeSetting } from './store/setting.js';

export { startWorker, type Worker, type WorkerOptions } from './runtime/workers/worker.js';

/** The options of `postgres`. A node is one runtime on the shared database. */
export interface PostgresOptions {
  /**
   * The most conversations that this node owns. Further work is left to other nodes, and with 0 the node only passes
   * commands on. A conversation counts while a tool of it runs, even on a worker, and so does each working sub-agent. A
   * parked conversation does not count. Defaults to 500.
   */
  readonly capacity?: number;
  /**
   * How many milliseconds a node may be silent before other nodes take its work, from 500 to 3,600,000. Defaults to
   * 10,000.
   *
   * No node can renew its lease while the database is away, so every lease runs anew after an outage. There is one
   * exception. A node that starts just as a frozen or cut-off database returns cannot tell the outage from the death of
   * all other nodes, and takes over their work if it is heard first. A node that closes while the database is silent
   * gives up after about 4 s, and its work is taken over as after a crash.
   */
  readonly leaseMs?: number;
  /** The size of the connection pool, at least 2. The heartbeat keeps one more connection. Defaults to 10. */
  readonly connections?: number;
}

// The driver also takes a URL with a user and no host, for a Unix socket.
const Url = z
  .string()
  .regex(/^postgres(ql)?:\/\//, { error: 'expected one that starts with postgres://', abort: true })
  .refine((url) => URL.canParse(url.replace('@/', '@socket/')), 'it cannot be read; percent-encode the password');

const Options = z.strictObject({
  capacity: z.int().min(0).default(500),
  leaseMs: z.int().min(500).max(3_600_000).default(10_000),
  connections: z.int().min(2).default(10),
});

/**
 * Names a PostgreSQL database, in which many machines can share their conversations. Pass the result as `store` to
 * `open` or `startWorker`, which connect to it. The packages `pg` and `graphile-worker` must be installed. Throws
 * `invalid_argument` at once for a malformed URL or option. From Node 22.18, `graphile-worker` 0.18 works as well as 0.17.
 *
 * A node runs only the conversations of the agents that it was given, so several services can share a database. Every
 * write updates two index rows for each top-level field of a conversation's `context`. So put the data that you never
 * filter by under one field.
 *
 * A pooler must be in session mode, with room for `connections` + 1 for each node. Transaction mode is refused, because
 * nodes use `LISTEN` and prepared statements. If you keep one address for the primary, nodes follow a switch to a standby
 * with no restart.
 *
 * `sslmode`, `sslrootcert`, `sslcert` and `sslkey` are read as `psql` reads them, from the URL or from `PGSSLMODE` and its
 * like. `~/.postgresql` is not read. A URL with `ssl=true`, or with a certificate and no mode, is `verify-full`.
 *
 * | `sslmode` | Encrypts | Checks |
 * | --- | --- | --- |
 * | `disable` | Never. | Nothing. |
 * | `allow` | If the server insists. | Nothing, or the signer if there is an `sslrootcert`. |
 * | `prefer`, the default | If the server can. | The same. |
 * | `require` | Always. | The same. |
 * | `verify-ca` | Always. | That `sslrootcert` signed the certificate. Without that file, it acts as `verify-full`. |
 * | `verify-full` | Always. | The signer and the host name. Without `sslrootcert`, Node's CAs are trusted. |
 */
export function postgres(url: string, options: PostgresOptions = {}): StoreSetting {
  parseArgument('PostgreSQL URL', Url, url);
  const settings = parseArgument('options', Options, options);
  return storeSetting(() => PostgresStore.open(url, settings));
}
