import { z } from 'zod';
import { parseArgument } from './runtime/arguments.js';
import { PostgresStore } from './store/postgres/store.js';
import { type StoreSetting, storeSetting } from './store/setting.js';

export { startWorker, type Worker, type WorkerOptions } from './runtime/workers/worker.js';

/** The options of `postgres`. A node is one runtime on the shared database. */
export interface PostgresOptions {
  /** The most conversations that this node owns. Further work is left to other nodes. Defaults to 500. */
  readonly capacity?: number;
  /**
   * How many milliseconds a node may be silent before other nodes take its work, from 500 to 3,600,000. Defaults to
   * 10,000.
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
 * `invalid_argument` at once for a malformed URL or option.
 */
export function postgres(url: string, options: PostgresOptions = {}): StoreSetting {
  parseArgument('PostgreSQL URL', Url, url);
  const settings = parseArgument('options', Options, options);
  return storeSetting(() => PostgresStore.open(url, settings));
}
