import type { Tool, ToolSource } from '../index.js';
import { dataFolder } from '../runtime/data-folder.js';
import { mcpTools, standardTools } from '../tools/index.js';
import type { AgentFlags } from './flags.js';
import { loadTools } from './load-tools.js';
import { readMcpFiles } from './mcp-file.js';

/** All the tools that the flags ask for. Call `close` after the runtime's. */
export async function agentTools(flags: AgentFlags): Promise<{ tools: (Tool | ToolSource)[]; close(): Promise<void> }> {
  const { workspace, mcp = [], tools: modules = [] } = flags;
  const tools = await loadTools(modules);
  if (workspace !== undefined) {
    // Approvals are kept in the first, and the others say what runs outside the sandbox.
    const readOnly = [dataFolder(flags.data), ...mcp, ...modules];
    const taken = new Set(tools.map((entry) => (entry as Partial<Tool> | null)?.name));
    tools.push(...standardTools({ workspace, readOnly }).filter(({ name }) => !taken.has(name)));
  }
  if (mcp.length === 0) return { tools, close: async () => {} };
  const servers = await mcpTools(await readMcpFiles(mcp));
  return { tools: [...tools, servers], close: servers.close };
}
