import { call } from '../../src/testing/index.js';

const command =
  'read -sp "Password: " p; echo; read -p "Apply? [y/N] " a; echo "$(printf %s "$p" | wc -c) characters, $a"';

const ONLINE = { network: true, reason: 'To fetch.' };
/** What an approver must be shown of that, in any order. */
export const ONLINE_REQUEST = /^(?=.*To fetch\.)(?=.*this\s+machine's\s+ports)/s;

/**
 * A model that starts a command with two prompts, answers neither, and repeats the command's last line. If the message says
 * "online", the command asks for the network.
 */
export function leavesPromptsToUser({ message, results }) {
  if (message) return call('shell', { command, interactive: true, ...(message.includes('online') && ONLINE) });
  return results[0]?.text.trim().split('\n').at(-1) ?? 'It is yours to answer.';
}
