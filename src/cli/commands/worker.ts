import { once } from 'node:events';
import { pino } from 'pino';
import { startWorker } from '../../postgres.js';
import { loadModules, onlyAgent } from '../host/modules.js';
import { drainMsOf, shutdown } from '../host/signals.js';
import { storeOf } from '../host/store.js';
import { usageError } from '../output/report.js';

interface WorkerFlags {
  readonly store?: string;
  readonly tools: readonly string[];
  readonly agent?: string;
  readonly concurrency?: number;
  readonly drain?: number;
}

export async function work({ concurrency, drain, ...flags }: WorkerFlags): Promise<void> {
  const store = await storeOf(flags);
  if (!store) throw usageError("A worker needs the servers' database: give --store, or set MEANWHILE_STORE.");
  const drainMs = drainMsOf(drain);
  const logger = pino(process.stderr);
  const { tools, agents } = onlyAgent(await loadModules(flags.tools), flags.agent);
  // Even an empty list would make an agent `default`, and a module may have its own.
  const ofDefault = tools.length > 0 ? tools : undefined;
  const { interrupted, hurried } = shutdown();
  const worker = await startWorker({ store, tools: ofDefault, agents, concurrency, logger });
  logger.info({ tools: worker.tools }, 'working');
  if (!interrupted.aborted) await once(interrupted, 'abort');
  logger.info({ signal: interrupted.reason }, 'closing');
  await Promise.race([worker.close({ drainMs }), hurried.aborted || once(hurried, 'abort')]);
  await worker.close({ drainMs: 0 });
  // A signal is the normal way to end a worker, so it is not a failure.
  process.exitCode = 0;
}
