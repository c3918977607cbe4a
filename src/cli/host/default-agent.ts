import { codexHome } from '../../codex/process/binary.js';
import { type Agent, subagent, type Tool, type ToolSource } from '../../index.js';
import { DEFAULT_AGENT } from '../../runtime/agents/agent.js';
import { dataFolder } from '../../store/data-folder.js';
import { addHostPath } from '../../tools/host-paths.js';
import { askUser, mcpTools, projectInstructions, scheduler, standardTools } from '../../tools/index.js';
import { findSkills } from '../../tools/standard/skills/skills.js';
import { realFolder } from '../../tools/standard/workspace.js';
import { usageError } from '../output/report.js';
import { note } from '../output/terminal.js';
import { protectedRulesFolder, withRules } from '../rules/allowed-shell.js';
import type { AgentFlags } from './flags.js';
import { readMcpFiles } from './mcp-file.js';
import { projectTools } from './project-tools.js';

export interface ToolFlags extends AgentFlags {
  /** Whether somebody can answer the model's questions, now or later. */
  readonly withPerson?: boolean;
  /** If given, an MCP server that cannot be used is reported here and left out. Otherwise it is an error. */
  readonly onServerFailure?: (error: unknown) => undefined;
  /** Tells the user which of a project's skills and servers are left out. Defaults to a note on stderr. */
  readonly warn?: (text: string) => void;
}

/** The flags that give the agent `default` its tools and instructions. An agent from a module has its own. */
export const DEFINING_FLAGS = [
  'workspace',
  'mcp',
  'instructions',
  'allow',
  'readable',
  'approveChanges',
  'search',
  'scripts',
] as const;

const SUBAGENT_TOOL = {
  name: 'subagent',
  description:
    'Give a task to another agent with your tools and workspace, and get its answer. It is worth the cost for a large ' +
    'task that stands alone. Agents that work at the same time must not change the same files.',
};

/** Throws if one of the named flags is given, since it would have no effect on this agent. */
export function refuseFlags(flags: AgentFlags, names: readonly (keyof AgentFlags)[], agent: string): void {
  const given = names.find((name) => flags[name] !== undefined);
  if (given === undefined) return;
  throw usageError(
    `${flagName(given)} does not apply to the agent ${JSON.stringify(agent)}, which its module defines. ` +
      'Set it there, or use the flag with --agent default.',
  );
}

function flagName(name: string): string {
  if (name === 'scripts') return '--no-scripts';
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/**
 * The agent that the flags describe. In a workspace it knows the project, and is its own sub-agent, so whatever can
 * resume a conversation can resume its children too.
 */
export function agentOfFlags(flags: AgentFlags, base: { name: string; tools?: readonly (Tool | ToolSource)[] }): Agent {
  const { workspace, model, effort, search: webSearch, scripts } = flags;
  const project = workspace === undefined ? undefined : projectInstructions({ workspace, userRules: codexHome() });
  const instructions = [project, flags.instructions].filter(Boolean).join('\n\n');
  const tools = [...(base.tools ?? [])];
  const agent = { ...base, model, effort, webSearch, scripts, instructions, tools };
  if (project !== undefined && !namesOf(tools).has(SUBAGENT_TOOL.name))
    tools.push({ ...subagent(agent), ...SUBAGENT_TOOL });
  return agent;
}

/** The agent `default`. It also has the scheduler, because a host or a server is there to fire what its model schedules. */
export function defaultAgent(flags: AgentFlags, tools: readonly (Tool | ToolSource)[]): Agent {
  const own = [scheduler()].filter(({ name }) => !namesOf(tools).has(name));
  // With no other tool, a script would have nothing to call.
  const scripts = tools.length > 0 && flags.scripts === undefined ? undefined : false;
  return agentOfFlags({ ...flags, scripts }, { name: DEFAULT_AGENT, tools: [...tools, ...own] });
}

/** The tools of the agent `default`: those of the modules, and those that the flags add. Call `close` after the runtime's. */
export async function defaultTools(
  flags: ToolFlags,
  exported: readonly (Tool | ToolSource)[],
): Promise<{ tools: (Tool | ToolSource)[]; serverNames: string[]; close(): Promise<void> }> {
  const { workspace, mcp = [], onServerFailure, withPerson, warn = note } = flags;
  const taken = namesOf(exported);
  const tools = [...exported, ...workspaceTools(flags).filter(({ name }) => !taken.has(name))];
  if (workspace !== undefined) for (const { problem } of findSkills(realFolder(workspace)).broken) warn(problem);
  const servers = await readMcpFiles(mcp, workspace);
  const connecting = onServerFailure
    ? Object.entries(servers).map(([name, server]) =>
        mcpTools({ [name]: server }, { workspace }).catch(onServerFailure),
      )
    : [mcp.length > 0 ? mcpTools(servers, { workspace }) : undefined];
  const named = (await Promise.all(connecting)).filter((source) => source !== undefined);
  const ofProject = await projectTools(flags, Object.keys(servers));
  const sources = [...named, ...ofProject.values()];
  // A model with no other tool has no work to wait with, and asks in plain words.
  if (withPerson && tools.length + sources.length > 0)
    tools.push(...[askUser()].filter(({ name }) => !taken.has(name)));
  const close = async () => {
    await Promise.all(sources.map((source) => source.close()));
  };
  return { tools: [...tools, ...sources], serverNames: [...Object.keys(servers), ...ofProject.keys()], close };
}

function workspaceTools(flags: AgentFlags): Tool[] {
  const { workspace, mcp = [], allow = [], readable, approveChanges } = flags;
  if (workspace === undefined) {
    const idle = (['allow', 'readable', 'approveChanges'] as const).find((name) => flags[name] !== undefined);
    if (idle) throw usageError(`${flagName(idle)} is for the standard tools, which need a workspace.`);
    return [];
  }
  // With PostgreSQL too, the data folder holds the server's token and the hosts' records.
  addHostPath('data', dataFolder(flags.data));
  // The model must not change the rules, or the files that name code which runs outside the sandbox.
  const readOnly = [protectedRulesFolder(workspace), ...mcp];
  return standardTools({ workspace, readOnly, readable, approveChanges }).map((tool) =>
    tool.name === 'shell' ? withRules(tool, workspace, allow) : tool,
  );
}

/** A module's entries are not checked yet, so one can be anything. */
function namesOf(tools: readonly (Tool | ToolSource)[]): Set<string | undefined> {
  return new Set(tools.map((entry) => (entry as Partial<Tool> | null)?.name));
}
