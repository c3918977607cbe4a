import { Adapter } from '../../codex/index.js';
import type { OpenOptions, Runtime } from '../../index.js';
import { DEFAULT_AGENT } from '../../runtime/agents/agent.js';
import { openWith } from '../../runtime/api/open.js';
import { defaultAgent, defaultTools, type ToolFlags } from './default-agent.js';
import { isMadeOfFlags, type Modules, pickAgent } from './modules.js';
import { shutdown } from './signals.js';
import { storeOf } from './store.js';

interface HostOptions extends Pick<OpenOptions, 'logger' | 'limits'> {
  readonly modules?: Modules;
  /** A Codex that is running already, which spares the start of another. */
  readonly adapter?: Adapter;
  /** Whether the runtime also has the agent `default` that the flags describe. */
  readonly withDefault?: boolean;
  /** How long running calls may go on after a signal. */
  readonly drainMs?: number;
  /** Whether Ctrl+C aborts them at once. */
  readonly abortsOnCtrlC?: boolean;
}

/**
 * Opens the runtime that the flags describe, and closes it when `work` ends or a signal comes. `work` is told of the
 * signal, and should return promptly.
 */
export async function withRuntime(
  flags: ToolFlags,
  work: (runtime: Runtime, interrupted: AbortSignal) => Promise<void>,
  options: HostOptions = {},
): Promise<void> {
  const {
    modules = { tools: [], agents: [] },
    withDefault = isMadeOfFlags(modules, DEFAULT_AGENT),
    adapter = new Adapter(),
    drainMs,
    abortsOnCtrlC,
    ...extra
  } = options;
  // An unknown name is refused before any MCP server is started.
  pickAgent(modules, flags.agent);
  const store = await storeOf(flags);
  const { tools, close: closeTools } = await defaultTools(flags, modules.tools);
  const start = async () => {
    const own = withDefault ? [defaultAgent(flags, tools)] : [];
    return openWith({ data: flags.data, store, agents: [...own, ...modules.agents], ...extra }, () => adapter);
  };
  const runtime = await start().catch(async (error) => {
    await closeTools();
    throw error;
  });
  const { interrupted, hurried } = shutdown(abortsOnCtrlC ? ['SIGINT'] : []);
  // An error in closing is thrown below.
  interrupted.addEventListener('abort', () => runtime.close({ drainMs }).catch(() => undefined));
  hurried.addEventListener('abort', () => runtime.close({ drainMs: 0 }).catch(() => undefined));
  try {
    await work(runtime, interrupted);
  } catch (error) {
    if (!interrupted.aborted) throw error;
  } finally {
    await runtime.close({ drainMs }).finally(closeTools);
  }
}
