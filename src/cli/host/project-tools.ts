import { dirname } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { addHostPath } from '../../tools/host-paths.js';
import { type McpTools, mcpTools } from '../../tools/index.js';
import { note, shellWord } from '../output/terminal.js';
import { projectMcpFile } from './project-mcp-file.js';

interface ProjectFlags {
  readonly workspace?: string;
  readonly mcp?: readonly string[];
  readonly onServerFailure?: (error: unknown) => undefined;
}

/**
 * Starts the servers of the project's `.mcp.json` if the user has said yes to them, less those whose name is `taken`. The
 * user did not name the file, so what is wrong with it is reported and ends nothing.
 */
export async function projectTools(flags: ProjectFlags, taken: readonly string[]): Promise<Map<string, McpTools>> {
  const { workspace, mcp, onServerFailure = leftOut } = flags;
  const sources = new Map<string, McpTools>();
  const file = projectMcpFile(workspace, mcp);
  if (file === undefined) return sources;
  const project = await (await import('./project-servers.js')).ProjectServers.read(file).catch(leftOut);
  if (!project) return sources;
  const { approved, changed } = project.standing();
  if (approved === false) return sources;
  for (const problem of project.problems) note(problem);
  if (project.servers.length === 0) return sources;
  if (!approved) {
    const why = changed.length > 0 ? `${changed.join(', ')} changed` : 'you have not approved them';
    const command = `meanwhile mcp-approve --workspace ${shellWord(dirname(project.file))}`;
    note(`The MCP servers of ${file} are not started, as ${why}. To decide, run this at a terminal: ${command}`);
    return sources;
  }
  for (const path of [project.file, ...project.inputs.readOnly]) addHostPath('code', path);
  const options = { beforeStart: () => project.requireUnchanged() };
  const wanted = project.servers.filter(([name]) => !taken.includes(name));
  if (wanted.length > 0) note("Connecting to the project's MCP servers…");
  const started = await Promise.all(
    wanted.map(
      async ([name, server]) => [name, await mcpTools({ [name]: server }, options).catch(onServerFailure)] as const,
    ),
  );
  for (const [name, source] of started) if (source) sources.set(name, source);
  return sources;
}

function leftOut(error: unknown): undefined {
  note(`${messageOf(error)}\nIts tools are left out.`);
}
