import { dirname } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { addHostPath } from '../../tools/host-paths.js';
import { type McpTools, mcpTools } from '../../tools/index.js';
import { note, shellWord } from '../output/terminal.js';
import { projectMcpFile } from './project-mcp-file.js';

interface ProjectFlags {
  readonly workspace?: string;
  readonly mcp?: readonly string[];
  readonly data?: string;
  readonly warn?: (text: string) => void;
  readonly onServerFailure?: (error: unknown) => undefined;
}

/**
 * Starts the servers of the project's `.mcp.json` for which the user's yes holds, less those whose name is `taken`. The
 * user did not name the file, so what is wrong with it is reported and ends nothing.
 */
export async function projectTools(flags: ProjectFlags, taken: readonly string[]): Promise<Map<string, McpTools>> {
  const { workspace, mcp, data, warn = note } = flags;
  const leftOut = (error: unknown) => void warn(`${messageOf(error)}\nIts tools are left out.`);
  const { onServerFailure = leftOut } = flags;
  const sources = new Map<string, McpTools>();
  const file = projectMcpFile(workspace, mcp);
  if (file === undefined) return sources;
  const { ProjectServers, listOfPaths } = await import('./project-servers.js');
  const project = await ProjectServers.read(file, data).catch(leftOut);
  if (!project || project.standing([]).approved === false) return sources;
  for (const problem of project.problems) warn(problem);

  const wanted = project.servers.filter(({ name }) => !taken.includes(name));
  const approved = wanted.filter((server) => project.standing([server]).approved);
  const others = wanted.filter((server) => !approved.includes(server));
  if (others.length > 0) {
    const { changed } = project.standing(others);
    const names = others.map(({ name }) => JSON.stringify(name)).join(', ');
    const why = changed.length > 0 ? `${listOfPaths(changed)} changed since your answer` : 'you have not approved them';
    const command = `meanwhile mcp-approve --workspace ${shellWord(dirname(file))}`;
    warn(`These MCP servers of ${file} are not started, as ${why}: ${names}. To decide, run at a terminal: ${command}`);
  }
  if (approved.length === 0) return sources;

  for (const path of [file, ...approved.flatMap((server) => project.inputsOf(server).readOnly)])
    addHostPath('code', path);
  note("Connecting to the project's MCP servers…");
  const start = (each: (typeof approved)[number]) => {
    // The first start has just been checked, and by now another server may have written its build.
    let starts = 0;
    const beforeStart = () => {
      starts += 1;
      if (starts > 1) project.requireUnchanged(each);
    };
    return mcpTools({ [each.name]: each.server }, { beforeStart, workspace }).catch(onServerFailure);
  };
  const started = await Promise.all(approved.map(async (each) => [each.name, await start(each)] as const));
  for (const [name, source] of started) if (source) sources.set(name, source);
  return sources;
}
