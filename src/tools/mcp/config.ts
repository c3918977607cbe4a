import { existsSync } from 'node:fs';
import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import { isJsonObject } from '../../base/json-text.js';
import { listIssues } from '../tool.js';

export interface StdioServer {
  readonly type?: string;
  readonly command: string;
  readonly args?: readonly string[];
  /** Added to the few variables that a server inherits, such as `PATH` and `HOME`. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  readonly disabled?: boolean;
}

export interface HttpServer {
  readonly type?: string;
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly disabled?: boolean;
}

/** The value of `mcpServers` in the file that MCP clients share: servers by name. */
export type McpServers = Readonly<Record<string, StdioServer | HttpServer>>;

const strings = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String));

// Other clients keep settings of their own in these entries, so unknown fields are let be.
const Stdio = z.object({
  type: z.literal('stdio').optional(),
  command: z.string('expected a command, or else a url').min(1),
  args: z.array(z.string()).optional(),
  env: strings.optional(),
  // Starting in a missing folder fails with an error that blames the command.
  cwd: z
    .string()
    .refine((cwd) => existsSync(cwd || '.'), 'there is no such folder')
    .optional(),
});

const Http = z.object({
  type: z
    .string()
    .regex(/^(streamable[-_]?)?http$/i, 'only stdio and streamable HTTP are supported')
    .optional(),
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http or https URL', abort: true })
    // Both would fail later, in an error that quotes the secret.
    .refine((url) => !new URL(url).username && !new URL(url).password, 'credentials belong in headers'),
  headers: strings
    .refine((headers) => !Object.values(headers).some((value) => /[\0\r\n]/.test(value.trim())), 'expected one line')
    .optional(),
});

/** The servers that are switched on. Throws `invalid_argument` for the first that is described wrongly. */
export function enabledServers(servers: McpServers): [string, StdioServer | HttpServer][] {
  if (!isJsonObject(servers))
    throw new MeanwhileError('invalid_argument', 'Expected an object of MCP servers by name.');
  return Object.entries(servers)
    .filter(([, entry]) => entry?.disabled !== true)
    .map(([name, entry]) => {
      const { data, error } = (isJsonObject(entry) && 'url' in entry ? Http : Stdio).safeParse(entry);
      if (data) return [name, data];
      throw new MeanwhileError('invalid_argument', `${serverLabel(name)} is not valid: ${listIssues(error)}.`);
    });
}

export function serverLabel(name: string): string {
  return `The MCP server ${JSON.stringify(name)}`;
}
