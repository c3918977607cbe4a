import { addHostPath } from '../host-paths.js';
import type { ToolSource } from '../tool.js';
import { checkOptions, enabledServers, type McpOptions, type McpServers, type McpSignInOptions } from './config.js';
import { serverCode } from './server-code.js';

export interface McpTools extends ToolSource {
  /** The servers' own instructions, quoted as theirs. */
  instructions(): string;
  /** Disconnects, and ends the servers that it started. Close the runtime first. */
  close(): Promise<void>;
}

/**
 * Connects to MCP servers and offers their tools, each as `<server>__<tool>`. Pass the result among `tools` to `open`.
 * If a server cannot be connected, it closes the others and rejects with `mcp_unavailable`.
 */
export async function mcpTools(servers: McpServers, options: McpOptions = {}): Promise<McpTools> {
  const enabled = enabledServers(servers);
  checkOptions(options);
  if (options.credentials) addHostPath('secrets', options.credentials);
  for (const path of enabled.flatMap(([, server]) => ('url' in server ? [] : serverCode(server))))
    addHostPath('code', path);
  // Loaded on first use, so that programs with the standard tools alone do not pay for the client.
  const { ServerTools } = await import('./server-tools.js');
  const sources = enabled.map(([name, server]) => new ServerTools(name, server, options));
  const close = async () => {
    await Promise.all(sources.map(({ connection }) => connection.close()));
  };
  try {
    await Promise.all(sources.map(({ connection }) => connection.connect()));
  } catch (error) {
    await close();
    throw error;
  }
  return {
    tools: () => sources.flatMap((source) => source.tools()),
    instructions: () => sources.flatMap((source) => source.instructions() || []).join('\n\n'),
    close,
  };
}

/**
 * Signs in to one of `servers` with OAuth, in a browser on this machine, and stores the tokens for `mcpTools` to find.
 * Rejects with `mcp_unavailable` if that fails, and then keeps any earlier sign-in.
 */
export async function mcpSignIn(servers: McpServers, name: string, options: McpSignInOptions): Promise<void> {
  if (options?.credentials) addHostPath('secrets', options.credentials);
  await (await import('./sign-in.js')).signIn(servers, name, options);
}
