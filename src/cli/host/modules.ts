import { Console } from 'node:console';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { Agent, Tool, ToolSource } from '../../index.js';
import { DEFAULT_AGENT, isAgent } from '../../runtime/agents/agent.js';
import { addHostPath } from '../../tools/host-paths.js';
import { usageError } from '../output/report.js';

/** What the modules named by `--tools` export. */
export interface Modules {
  readonly tools: readonly (Tool | ToolSource)[];
  readonly agents: readonly Agent[];
}

export async function loadModules(files: readonly string[] = []): Promise<Modules> {
  // What a tool logs must not end up in the reply, or among the JSON lines.
  globalThis.console = new Console(process.stderr);
  const entries: (Tool | ToolSource | Agent)[] = [];
  for (const file of files) {
    if (!existsSync(file)) throw usageError(`The tools module ${resolve(file)} does not exist.`);
    addHostPath('code', file);
    const module: { default?: unknown } = await import(pathToFileURL(resolve(file)).href).catch((cause) => {
      throw usageError(`The tools module ${file} could not be loaded: ${messageOf(cause)}`, cause);
    });
    if (isAgent(module.default)) entries.push(module.default);
    else if (Array.isArray(module.default)) entries.push(...module.default);
    else throw usageError(`${file} must have an array of tools and agents, or one agent, as its default export.`);
  }
  return {
    tools: entries.filter((entry): entry is Tool | ToolSource => !isAgent(entry)),
    agents: entries.filter(isAgent),
  };
}

/** Whether the flags define this agent. That is so only for `default`, unless a module has its own agent of that name. */
export function isMadeOfFlags({ tools, agents }: Modules, name: string): boolean {
  return name === DEFAULT_AGENT && (tools.length > 0 || agents.every((agent) => agent.name !== name));
}

/** The agent of a new conversation: the one that `--agent` names, else `default` if it has tools, else the first. */
export function pickAgent({ tools, agents }: Modules, name?: string): string {
  if (name === undefined) return (tools.length === 0 && agents[0]?.name) || DEFAULT_AGENT;
  const choices = new Set([...agents.map((agent) => agent.name), DEFAULT_AGENT]);
  if (choices.has(name)) return name;
  const advice = agents.length > 0 ? '' : ' Other agents come from a module given to --tools.';
  const problem = `There is no agent ${JSON.stringify(name)}. Choose one of: ${[...choices].join(', ')}.`;
  throw new MeanwhileError('unknown_agent', problem + advice);
}

/** The part of the modules that a server or a worker runs: all of it, or only the agent that `--agent` names. */
export function onlyAgent(modules: Modules, name?: string): Modules {
  if (name === undefined) return modules;
  pickAgent(modules, name);
  return {
    tools: name === DEFAULT_AGENT ? modules.tools : [],
    agents: modules.agents.filter((agent) => agent.name === name),
  };
}
