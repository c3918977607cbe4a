import type { McpAnswer, McpQuestion } from '../../tools/index.js';
import { note, oneLine } from '../output/terminal.js';

/** For a command that takes no further message, where an MCP server's question would wait until it timed out. */
export function declineQuestion({ server, message }: McpQuestion): McpAnswer {
  note(
    `Declined a question from the MCP server ${JSON.stringify(server)}: ${oneLine(message, 200)}\n` +
      'This command takes no answer. To give one, use `meanwhile chat` or `meanwhile run --background`.',
  );
  return { action: 'decline' };
}
