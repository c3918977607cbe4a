import { addHostPath } from '../host-paths.js';
import type { ConversationRef, ToolSource } from '../tool.js';
import {
  checkOptions,
  enabledServers,
  isByContext,
  type McpOptions,
  type McpServers,
  type McpSignInOptions,
} from './config.js';
import { serverCode } from './server-code.js';

export interface McpTools extends ToolSource {
  /** The servers' own instructions, quoted as theirs. */
  instructions(): string;
  /** Disconnects, and ends the servers that it started. Close the runtime first. */
  close(): Promise<void>;
}

/**
 * Connects to MCP servers and offers their tools, each as `<server>__<tool>`. Pass the result among `tools` to `open`.
 * If a server cannot be connected, it closes the others and rejects with `mcp_unavailable`. A server whose `headers` are a
 * function is connected only when a conversation needs it.
 */
export async function mcpTools(servers: McpServers, options: McpOptions = {}): Promise<McpTools> {
  const enabled = enabledServers(servers);
  checkOptions(options);
  if (options.credentials) addHostPath('secrets', options.credentials);
  for (const path of enabled.flatMap(([, server]) => ('url' in server ? [] : serverCode(server))))
    addHostPath('code', path);
  // Loaded on first use, so that programs with the standard tools alone do not pay for the client.
  const [{ ServerTools }, { ConnectionPool }] = await Promise.all([
    import('./server-tools.js'),
    import('./connection-pool.js'),
  ]);
  const sources = enabled.flatMap(([name, server]) =>
    isByContext(server) ? [] : new ServerTools(name, server, options),
  );
  const pools = enabled.flatMap(([name, server]) =>
    isByContext(server) ? new ConnectionPool(name, server, options) : [],
  );
  const close = async () => {
    await Promise.all([...sources.map(({ connection }) => connection), ...pools].map((each) => each.close()));
  };
  try {
    await Promise.all(sources.map(({ connection }) => connection.connect()));
  } catch (error) {
    await close();
    throw error;
  }
  const forConversation = async (conversation: ConversationRef) =>
    joined([...sources, ...(await Promise.all(pools.map((pool) => pool.sourceFor(conversation))))]);
  return { ...joined(sources), ...(pools.length > 0 && { forConversation }), close };
}

function joined(
  sources: readonly Pick<McpTools, 'tools' | 'instructions'>[],
): Pick<McpTools, 'tools' | 'instructions'> {
  return {
    tools: () => sources.flatMap((source) => source.tools()),
    instructions: () => sources.flatMap((source) => source.instructions() || []).join('\n\n'),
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
