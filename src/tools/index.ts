export { type AskUserOptions, askUser } from './ask-user.js';
export type { McpAnswer, McpOptions, McpQuestion, McpServers, McpSignInOptions } from './mcp/config.js';
export { type McpTools, mcpSignIn, mcpTools } from './mcp/mcp-tools.js';
export { type ProjectOptions, projectInstructions, projectRoot } from './standard/project.js';
export { scheduler } from './standard/scheduler.js';
export { type StandardToolsOptions, standardTools } from './standard/standard-tools.js';
