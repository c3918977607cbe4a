// The first screen of a chat waits for this file, so it loads no package.
import { join } from 'node:path';
import { existing, statOf } from '../../tools/standard/access/paths.js';
import { projectFolders } from '../../tools/standard/project-folders.js';

/** The nearest `.mcp.json`, from the workspace up to the project's root. There is none if `--mcp` names that file itself. */
export function projectMcpFile(workspace: string | undefined, named: readonly string[] = []): string | undefined {
  const folders = existing(workspace === undefined ? [] : [workspace]).flatMap(projectFolders);
  const file = folders.map((folder) => join(folder, '.mcp.json')).findLast((path) => statOf(path)?.isFile());
  return file === undefined || existing([file]).some((real) => existing(named).includes(real)) ? undefined : file;
}
