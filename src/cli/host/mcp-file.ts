import { createReadStream } from 'node:fs';
import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { buffer } from 'node:stream/consumers';
import stripJsonComments from 'strip-json-comments';
import { messageOf } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import { decodeText } from '../../tools/files/text-file.js';
import type { McpServers } from '../../tools/index.js';
import { usageError } from '../output/report.js';

const MAX_BYTES = 1 << 20;

/** The servers of the files named by `--mcp`. Their entries are checked when they are connected. */
export async function readMcpFiles(files: readonly string[], workspace = '.'): Promise<McpServers> {
  const servers = new Map<string, unknown>();
  for (const file of files) {
    for (const [name, entry] of Object.entries(await serversIn(file))) {
      if (servers.has(name)) throw usageError(`${file} names the MCP server ${JSON.stringify(name)} a second time.`);
      servers.set(name, withVariables(entry, file, workspace));
    }
  }
  return Object.fromEntries(servers) as McpServers;
}

/** A server's entry with its variables filled in. Throws if one is missing, unless the server is switched off. */
export function withVariables(entry: unknown, file: string, workspace: string): unknown {
  // VS Code and Cursor define these, so files written for them use them.
  const variables = {
    workspaceFolder: resolve(workspace),
    workspaceFolderBasename: basename(resolve(workspace)),
    userHome: homedir(),
    pathSeparator: sep,
    '/': sep,
    ...process.env,
  };
  return isJsonObject(entry) && entry.disabled === true ? entry : expand(entry, file, variables);
}

/** A file's entries by name, as they are written. */
export async function serversIn(file: string): Promise<Record<string, unknown>> {
  let config: unknown;
  try {
    const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
    if (bytes.length > MAX_BYTES) throw new Error(`It has over ${MAX_BYTES} bytes.`);
    // A comment would not end at a bare CR.
    const text = decodeText(bytes, file, 'It').replace(/\r\n?/g, '\n');
    config = JSON.parse(stripJsonComments(text, { trailingCommas: true }));
  } catch (cause) {
    throw usageError(`The MCP file ${file} cannot be read as JSON: ${messageOf(cause)}`, cause);
  }
  // VS Code calls this object `servers`.
  const servers = isJsonObject(config) ? (config.mcpServers ?? config.servers) : undefined;
  if (!isJsonObject(servers)) throw usageError(`The MCP file ${file} has no "mcpServers" object.`);
  return servers;
}

/** Fills in variables from the environment, which keeps secrets out of the file. */
function expand(value: unknown, file: string, variables: NodeJS.ProcessEnv, inArgs = false): unknown {
  if (Array.isArray(value)) return value.map((item) => expand(item, file, variables, true));
  if (isJsonObject(value)) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, file, variables)]));
  }
  if (typeof value !== 'string') return value;
  const [prompt] = /\$\{input:[^}]*\}/.exec(value) ?? [];
  if (prompt) {
    throw usageError(`The MCP file ${file} has ${prompt}, which only an editor asks for. Use \${env:NAME} instead.`);
  }
  return value.replace(/\$\{(?:env:)?(\w+|\/)(?::-([^}]*))?\}/g, (whole, name: string, fallback?: string) => {
    // An unknown variable in an argument is left as it is, because the argument may be a shell script.
    const found = variables[name] || (fallback ?? variables[name] ?? (inArgs ? whole : undefined));
    if (found === undefined) throw usageError(`The MCP file ${file} needs the environment variable ${name}.`);
    return found;
  });
}
