import type { Tool as Listing } from '@modelcontextprotocol/client';
import { isJsonObject } from '../../base/json-text.js';
import { allowBuiltins } from '../../bundling.js';
import type { JsonSchema, Schema } from '../schema.js';
import type { Tool, ToolSource } from '../tool.js';
import { enabledServers, type McpServers } from './config.js';
import type { Connection } from './connection.js';
import { progressText, resultText } from './results.js';

export interface McpTools extends ToolSource {
  /** Disconnects, and ends the servers that it started. Close the runtime first. */
  close(): Promise<void>;
}

/**
 * Connects to MCP servers and offers their tools, each as `<server>__<tool>`. Pass the result among `tools` to `open`.
 * If a server cannot be connected, it closes the others and rejects with `mcp_unavailable`.
 */
export async function mcpTools(servers: McpServers): Promise<McpTools> {
  const enabled = enabledServers(servers);
  // Loaded on first use, so that programs with the standard tools alone do not pay for the client.
  allowBuiltins();
  const { Connection } = await import('./connection.js');
  const lists: Tool[][] = enabled.map(() => []);
  const connections = enabled.map(([name, server], index) => {
    const connection: Connection = new Connection(name, server, (listings) => {
      // A tool that runs only as an MCP task would refuse every call.
      const callable = listings.filter(({ execution }) => execution?.taskSupport !== 'required');
      lists[index] = callable.map((listing) => asTool(name, listing, connection));
    });
    return connection;
  });
  const close = async () => {
    await Promise.all(connections.map((connection) => connection.close()));
  };
  try {
    await Promise.all(connections.map((connection) => connection.connect()));
  } catch (error) {
    await close();
    throw error;
  }
  return { tools: () => lists.flat(), close };
}

function asTool(server: string, listing: Listing, connection: Connection): Tool<Record<string, unknown>> {
  return {
    name: `${server}__${listing.name}`
      .replace(/[\s\p{C}]/gu, '_')
      .slice(0, 128)
      .toWellFormed(),
    description: listing.description ?? listing.title ?? '',
    input: checkedByServer(listing.inputSchema),
    async run(input, { signal, progress, attach }) {
      const result = await connection.call(listing.name, input, {
        signal,
        onprogress: (update) => progress(progressText(update)),
      });
      return resultText(result, attach);
    },
  };
}

/** The model reads the schema and the server enforces it, so no dialect or pattern of a stranger's is run here. */
function checkedByServer(schema: JsonSchema): Schema {
  return {
    '~standard': {
      version: 1,
      vendor: 'mcp',
      validate: (value: unknown) => (isJsonObject(value) ? { value } : { issues: [{ message: 'expected an object' }] }),
      jsonSchema: { input: () => schema, output: () => schema },
    },
  };
}
