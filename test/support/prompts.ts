import { call } from '../../src/testing/index.js';

const command =
  'read -sp "Password: " p; echo; read -p "Apply? [y/N] " a; echo "$(printf %s "$p" | wc -c) characters, $a"';

/** A model that starts a command with two prompts, answers neither, and repeats the command's last line. */
export function leavesPromptsToUser({ message, results }, more = {}) {
  if (message) return call('shell', { command, interactive: true, ...more });
  return results[0]?.text.trim().split('\n').at(-1) ?? 'It is yours to answer.';
}
