import type { Tool, ToolSource } from '../../index.js';
import { dataFolder } from '../../runtime/shared/data-folder.js';
import { mcpTools, standardTools } from '../../tools/index.js';
import { usageError } from '../output/report.js';
import type { AgentFlags } from './flags.js';
import { readMcpFiles } from './mcp-file.js';

export interface ToolFlags extends AgentFlags {
  /** If given, an MCP server that cannot be used is reported here and left out. Otherwise it is an error. */
  readonly onServerFailure?: (error: unknown) => undefined;
}

/** The flags that give the agent `default` its tools and instructions. An agent from a module has its own. */
export const DEFINING_FLAGS = ['workspace', 'mcp', 'instructions'] as const;

/** Throws if one of the named flags is given, since it would have no effect on this agent. */
export function refuseFlags(flags: AgentFlags, names: readonly (keyof AgentFlags)[], agent: string): void {
  const given = names.find((name) => flags[name] !== undefined);
  if (given === undefined) return;
  throw usageError(
    `--${given} does not apply to the agent ${JSON.stringify(agent)}, which its module defines. ` +
      'Set it there, or use the flag with --agent default.',
  );
}

/** The tools of the agent `default`: those of the modules, and those that the flags add. Call `close` after the runtime's. */
export async function defaultTools(
  flags: ToolFlags,
  exported: readonly (Tool | ToolSource)[],
): Promise<{ tools: (Tool | ToolSource)[]; close(): Promise<void> }> {
  const { workspace, mcp = [], tools: modules = [], onServerFailure } = flags;
  const tools = [...exported];
  if (workspace !== undefined) {
    // The model must not change stored approvals, or the files that name code which runs outside the sandbox.
    const readOnly = [dataFolder(flags.data), ...mcp, ...modules];
    const taken = new Set(tools.map((entry) => (entry as Partial<Tool> | null)?.name));
    tools.push(...standardTools({ workspace, readOnly }).filter(({ name }) => !taken.has(name)));
  }
  if (mcp.length === 0) return { tools, close: async () => {} };
  const servers = await readMcpFiles(mcp, workspace);
  const connecting = onServerFailure
    ? Object.entries(servers).map(([name, server]) => mcpTools({ [name]: server }).catch(onServerFailure))
    : [mcpTools(servers)];
  const sources = (await Promise.all(connecting)).filter((source) => source !== undefined);
  const close = async () => {
    await Promise.all(sources.map((source) => source.close()));
  };
  return { tools: [...tools, ...sources], close };
}
