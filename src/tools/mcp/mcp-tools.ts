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

/** The tools of some MCP servers, to pass among the `tools` of `open` or `agent`. */
export interface McpTools extends ToolSource {
  /**
   * Returns up to 4,000 characters of each server's own instructions, quoted as the server's words. If you wrap this
   * source in another, pass these instructions on too.
   */
  instructions(): string;
  /** Disconnects from the servers, and ends the programs that `mcpTools` started. Close the runtime first. */
  close(): Promise<void>;
}

/**
 * Connects to MCP servers and returns their tools, to pass among the `tools` of `open` or `agent`. Call it once, and
 * not inside a `tools` function.
 *
 * Rejects with `invalid_argument` for a wrong entry or option. If a server cannot be connected, the other servers are
 * closed, and the promise rejects with `mcp_unavailable` and the end of that server's stderr. A server whose `headers`
 * are a function is connected only when a conversation needs it.
 *
 * **Tools.** Each tool is named `<server>__<tool>`, with `_` for a space, and with a number if two names would be
 * equal. A server that has resources also gets `<server>__read_resource`. When a server announces a changed list of
 * tools, the model sees the list in its next turn.
 *
 * **Calls.** The server checks the arguments. Its progress becomes Tool Messages, and a cancel or a stop is passed on
 * to it. Connecting and listing get 60 s each, and a call may go 24 days without progress. If a server dies, its open
 * calls get error results and are not sent again, and the next call connects again.
 *
 * **Tasks.** A call that the server answers with a task is deferred, and `resolve` cannot end it. A server on MCP
 * 2025-11-25 is asked for a task only if the tool runs in no other way.
 * - The task's status messages become Tool Messages. While the conversation is parked, the task is polled at most once a
 *   second. An open question of the task keeps the conversation loaded.
 * - The task is cancelled when its call is cancelled or stopped, when its conversation is deleted, after 30 days, and
 *   once it has asked for input more than 200 times. Closing the runtime neither waits for the task nor cancels it.
 * - The outcome is unknown if the server has been out of reach for an hour, or no longer knows the task. A task
 *   that still runs is then cancelled.
 * - A runtime that lacks the tool, as when the server was down at its start, logs a warning and leaves a polled task to a
 *   runtime that has the tool.
 * - `wrapCall` runs when the task starts, and each time that the task has news. Only the last `next()` gives the result.
 *   If the hook answers without calling `next()`, the task is cancelled.
 *
 * **Results** are not checked against the tool's `outputSchema`, and their shape never makes a call fail. The exception
 * is a stdio server on Windows, whose result must be an object in a valid JSON-RPC response.
 * - `structuredContent` follows the text as JSON, unless the text is the same value. An integer that is too large for a
 *   number becomes a string of its digits.
 * - A PNG, JPEG, GIF, WebP, PDF or text file becomes an attachment. Other binary data becomes a note that it is left
 *   out.
 * - A resource link gives its URI, name and description. An unknown block gives its text or its JSON, without `_meta`.
 *
 * A stdio server is started a second time if it exits when it is asked for its versions, or if it speaks MCP 2026-07-28
 * and takes over 2 s to say so.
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
 * Signs in with OAuth to the server `name` among `servers`, and stores the tokens for `mcpTools` to find. The user has
 * ten minutes, and needs a browser on this machine. Rejects with `mcp_unavailable` if the sign-in fails, and then keeps
 * any earlier sign-in.
 *
 * All conversations share the sign-in, and an expired token is refreshed. If the refresh fails or a call needs another
 * scope, the call's error says to sign in again. A running process finds the new tokens by itself.
 */
export async function mcpSignIn(servers: McpServers, name: string, options: McpSignInOptions): Promise<void> {
  if (options?.credentials) addHostPath('secrets', options.credentials);
  await (await import('./sign-in.js')).signIn(servers, name, options);
}
