import { z } from 'zod';
import { parseArgument } from './runtime/arguments.js';
import { PostgresStore } from './store/postgres/store.js';
import { type StoreSetting, storeSetting } from './store/setting.js';

export { startWorker, type Worker, type WorkerOptions } from './runtime/workers/worker.js';

export interface PostgresOptions {
  /** How many conversations this node owns at most. Work beyond that is left to other nodes. Defaults to 500. */
  readonly capacity?: number;
  /** How long a node may be silent before others take its work. Defaults to 10 seconds. */
  readonly leaseMs?: number;
  /** The size of the connection pool; one more connection is kept for the heartbeat. Defaults to 10. */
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

/** Keeps conversations in PostgreSQL, where many machines can share them. Pass it as `store` to `open`. */
export function postgres(url: string, options: PostgresOptions = {}): StoreSetting {
  parseArgument('PostgreSQL URL', Url, url);
  const settings = parseArgument('options', Options, options);
  return storeSetting(() => PostgresStore.open(url, settings));
}
