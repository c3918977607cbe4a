export type { McpServers } from './mcp/config.js';
export { type McpTools, mcpTools } from './mcp/mcp-tools.js';
export { type StandardToolsOptions, standardTools } from './standard/standard-tools.js';
