import { type OpenOptions, open, type Runtime } from '../../index.js';
import { agentTools, type ToolFlags } from './agent-tools.js';
import { interruption } from './signals.js';
import { storeOf } from './store.js';

/**
 * Opens the runtime that the flags describe, and closes it when `work` ends or a signal comes. `work` is told of the
 * signal, and should return promptly.
 */
export async function withRuntime(
  flags: ToolFlags,
  work: (runtime: Runtime, interrupted: AbortSignal) => Promise<void>,
  extra: Pick<OpenOptions, 'logger'> = {},
): Promise<void> {
  const { data, model, effort, instructions } = flags;
  const store = await storeOf(flags);
  const { tools, close: closeTools } = await agentTools(flags);
  const runtime = await open({ data, store, model, effort, instructions, tools, ...extra }).catch(async (error) => {
    await closeTools();
    throw error;
  });
  const interrupted = interruption();
  interrupted.addEventListener('abort', () => void runtime.close());
  try {
    await work(runtime, interrupted);
  } catch (error) {
    if (!interrupted.aborted) throw error;
  } finally {
    await runtime.close().finally(closeTools);
  }
}
