import { isDeepStrictEqual } from 'node:util';
import type { Setup } from '../../acp/server.js';
import { messageOf } from '../../base/errors.js';
import type { Runtime } from '../../index.js';
import { mcpTools } from '../../tools/index.js';
import { usageError } from '../output/report.js';
import { agentOfFlags, defaultTools } from './default-agent.js';
import type { ConversationFlags } from './flags.js';
import type { Modules } from './modules.js';

export interface EditorFlags extends Omit<ConversationFlags, 'workspace'> {
  readonly workspace?: boolean;
}

/** One session's use of an agent. */
export interface SessionAgent {
  readonly workspace: string | undefined;
  readonly warnings: readonly string[];
  /** When no other session uses the agent, this takes it out of the runtime and ends its servers. */
  release(): Promise<void>;
}

interface Started {
  readonly setup: Setup;
  /** There is more than one if a fork is open beside its original, as it has the same agent. */
  readonly sessions: Set<string>;
  readonly ready: ReturnType<typeof editorAgent>;
}

/** The agents that have a session's folder and servers. Each is in the runtime only while its session is open. */
export class EditorAgents {
  readonly #flags: EditorFlags;
  readonly #modules: Modules;
  readonly #started = new Map<string, Started>();

  constructor(flags: EditorFlags, modules: Modules) {
    this.#flags = flags;
    this.#modules = modules;
  }

  async use(runtime: Runtime, name: string, id: string, setup: Setup): Promise<SessionAgent> {
    const started = this.#started.get(name) ?? this.#start(name, setup);
    const { sessions, ready } = started;
    if (!isDeepStrictEqual(started.setup, setup))
      throw usageError('A copy of this session is open with another folder or other MCP servers. Close that first.');
    sessions.add(id);
    const release = async () => {
      sessions.delete(id);
      if (sessions.size > 0) return;
      this.#started.delete(name);
      runtime.hosting.removeAgent(name);
      await (await ready).close();
    };
    try {
      const { agent, workspace, warnings } = await ready;
      runtime.hosting.addAgent(agent);
      return { workspace, warnings, release };
    } catch (error) {
      await release();
      throw error;
    }
  }

  #start(name: string, setup: Setup): Started {
    const sessions = new Set<string>();
    const started = { setup, sessions, ready: editorAgent(name, this.#flags, this.#modules, setup) };
    this.#started.set(name, started);
    return started;
  }
}

/** The agent that the flags describe, with the session's folder and servers. A server that fails is left out. */
async function editorAgent(name: string, flags: EditorFlags, modules: Modules, { folder, servers }: Setup) {
  const warnings: string[] = [];
  const warn = (text: string) => void warnings.push(text);
  const onServerFailure = (error: unknown) => warn(`${messageOf(error)} Its tools are left out.`);
  const workspace = flags.workspace === false ? undefined : folder;
  const ofFlags = await defaultTools({ ...flags, workspace, onServerFailure, warn, withPerson: true }, modules.tools);
  const connecting = Object.entries(servers)
    .filter(([server]) => !ofFlags.serverNames.includes(server))
    .map(([server, entry]) => mcpTools({ [server]: entry }, { workspace }).catch(onServerFailure));
  const sources = (await Promise.all(connecting)).filter((source) => source !== undefined);

  const agent = agentOfFlags({ ...flags, workspace }, { name, tools: [...ofFlags.tools, ...sources] });
  const close = async () => {
    await Promise.all([ofFlags, ...sources].map((source) => source.close()));
  };
  return { agent, workspace, warnings, close };
}
