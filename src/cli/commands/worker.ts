import { once } from 'node:events';
import { pino } from 'pino';
import { startWorker } from '../../postgres.js';
import { loadModules, onlyAgent } from '../host/modules.js';
import { interruption } from '../host/signals.js';
import { storeOf } from '../host/store.js';
import { usageError } from '../output/report.js';

interface WorkerFlags {
  readonly store?: string;
  readonly tools: readonly string[];
  readonly agent?: string;
  readonly concurrency?: number;
  readonly drain: number;
}

const MAX_DRAIN_SECONDS = 7 * 24 * 3600;

export async function work({ concurrency, drain, ...flags }: WorkerFlags): Promise<void> {
  const store = await storeOf(flags);
  if (!store) throw usageError("A worker needs the servers' database: give --store, or set MEANWHILE_STORE.");
  if (drain > MAX_DRAIN_SECONDS) throw usageError(`--drain is at most ${MAX_DRAIN_SECONDS} seconds.`);
  const logger = pino(process.stderr);
  const { tools, agents } = onlyAgent(await loadModules(flags.tools), flags.agent);
  // Even an empty list would make an agent `default`, and a module may have its own.
  const ofDefault = tools.length > 0 ? tools : undefined;
  const interrupted = interruption();
  const worker = await startWorker({ store, tools: ofDefault, agents, concurrency, logger });
  logger.info({ tools: worker.tools }, 'working');
  if (!interrupted.aborted) await once(interrupted, 'abort');
  logger.info({ signal: interrupted.reason }, 'closing');
  await worker.close({ drainMs: drain * 1000 });
  // A signal is the normal way to end a worker, so it is not a failure.
  process.exitCode = 0;
}
