import type { Tool, ToolSource } from '../../index.js';
import { dataFolder } from '../../runtime/shared/data-folder.js';
import { mcpTools, standardTools } from '../../tools/index.js';
import type { AgentFlags } from './flags.js';
import { loadTools } from './load-tools.js';
import { readMcpFiles } from './mcp-file.js';

export interface ToolFlags extends AgentFlags {
  /** If given, an MCP server that cannot be used is reported here and left out. Otherwise it is an error. */
  readonly onServerFailure?: (error: unknown) => undefined;
}

/** All the tools that the flags ask for. Call `close` after the runtime's. */
export async function agentTools(flags: ToolFlags): Promise<{ tools: (Tool | ToolSource)[]; close(): Promise<void> }> {
  const { workspace, mcp = [], tools: modules = [], onServerFailure } = flags;
  const tools = await loadTools(modules);
  if (workspace !== undefined) {
    // Approvals are kept in the first, and the others say what runs outside the sandbox.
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
