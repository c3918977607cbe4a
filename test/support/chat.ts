import { join } from 'node:path';
import { scratchFile } from './command.js';
import { startModel } from './harness.js';
import { meanwhile, openTerminal } from './tmux.js';

export const READY = '/help';
export const TOOLS = `import { existsSync, writeFileSync } from 'node:fs';
const input = { type: 'object' };
export default [
  { name: 'watch', description: 'Runs until it is ended.', input, run: ({ say }, { progress, signal }) => {
    progress(say);
    return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  } },
  { name: 'deploy', description: 'Asks first.', input, approval: true, run: ({ to }) => (writeFileSync(to, ''), 'live') },
  { name: 'echo', description: 'Logs too.', input, graceMs: 30000, run: ({ text }) => (console.log(text), text) },
  { name: 'build', description: 'Ends once the file go exists.', input, run: async (_, { show }) => {
    show('building in ' + process.pid);
    while (!existsSync('go')) await new Promise((next) => setTimeout(next, 50));
    return 'built';
  } },
];`;

export async function startChat(script, args: string[] = [], options = {}) {
  const model = await startModel(script);
  const tools = await scratchFile(model, 'tools.mjs', TOOLS);
  const command = meanwhile('chat', '--no-workspace', '--tools', tools, ...args);
  const terminal = await openTerminal(model, command, options);
  await terminal.shows(READY);
  return { model, terminal, command, folder: join(model.data, '..') };
}
