import { constants } from 'node:os';
import { type OpenOptions, open, type Runtime } from '../index.js';
import type { AgentFlags } from './flags.js';
import { loadTools } from './load-tools.js';
import { storeOf } from './store.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Opens the runtime that the flags describe, and closes it when `work` ends or a signal comes. `work` is told of the
 * signal, and should return promptly. A second signal ends the process at once, which loses nothing either.
 */
export async function withRuntime(
  flags: AgentFlags,
  work: (runtime: Runtime, interrupted: AbortSignal) => Promise<void>,
  extra: Pick<OpenOptions, 'logger'> = {},
): Promise<void> {
  const { data, model, effort, instructions } = flags;
  const runtime = await open({
    data,
    store: await storeOf(flags),
    model,
    effort,
    instructions,
    tools: await loadTools(flags.tools),
    ...extra,
  });
  const interruption = new AbortController();
  const onSignal = (signal: (typeof SIGNALS)[number]) => {
    process.exitCode = 128 + constants.signals[signal];
    if (interruption.signal.aborted) process.exit();
    interruption.abort(signal);
    void runtime.close();
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    await work(runtime, interruption.signal);
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
  } finally {
    await runtime.close();
  }
}
