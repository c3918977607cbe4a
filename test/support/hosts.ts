import { existsSync } from 'node:fs';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { HostFiles } from '../../src/cli/detached/host-files.js';
import { isListening } from '../../src/cli/detached/host-socket.js';
import { call, calls } from '../../src/testing/index.js';
import { runCommand, scratchFile, startCommand } from './command.js';
import { startModel } from './harness.js';
import { signalIfRunning } from './signal.js';

const TOOLS = `import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
const input = { type: 'object' };
async function run(_, { signal }) {
  appendFileSync(new URL('runs', import.meta.url), process.pid + '\\n');
  while (!existsSync(new URL('finish', import.meta.url))) await sleep(20, undefined, { signal });
  return 'built';
}
export default [
  { name: 'build', description: 'Runs until a file exists.', input, run },
  { name: 'deploy', description: 'Asks first.', input, approval: true, run: () => 'live' },
  { name: 'ci', description: 'Runs elsewhere.', input, run: (_, { defer }) => defer() },
  { name: 'nap', description: 'Waits an hour.', input, run: (_, { defer }) => defer({ timeoutMs: 3_600_000 }) },
];`;

/** A message is a list of tools to call, unless it is a question. */
function obey({ message, results }) {
  if (!message) return `Heard: ${results.map(({ text }) => text).join(' + ')}`;
  return message.endsWith('?') ? `Asked: ${message}` : calls(message.split(', ').map((name) => call(name, {})));
}

/** A scripted model, and commands whose hosts end with the test. The tool `build` runs until `finish` is called. */
export async function setUpHosts({ script = obey, folder = '', store = undefined } = {}) {
  const model = await startModel(script);
  const data = join(model.data, folder);
  const cwd = join(model.data, '..');
  const options = { cwd, env: { MEANWHILE_DATA: data, ...(store && { MEANWHILE_STORE: store }) } };
  const hosts = join(data, 'hosts');
  const filesOf = (id) => new HostFiles({ data }, id);
  const command = (...args) => runCommand(model, args, options);
  onTestFinished(() => endHosts(data));
  return {
    model,
    data,
    cwd,
    command,
    filesOf,
    tools: ['--tools', await scratchFile(model, 'tools.mjs', TOOLS)],
    start: (...args) => startCommand(model, args, options),
    building: () => expect.poll(() => existsSync(join(cwd, 'runs'))).toBe(true),
    finish: () => writeFile(join(cwd, 'finish'), ''),
    /** Waits until no host holds a lock or a socket. */
    noHostIsLeft: () =>
      expect.poll(async () => (await readdir(hosts)).filter((name) => /\.(lock|sock)$/.test(name))).toEqual([]),
  };
}

/** Ends the hosts of a data folder, and waits until they are gone. */
export async function endHosts(data: string) {
  const folder = join(data, 'hosts');
  for (const name of await readdir(folder).catch(() => [])) {
    if (!name.endsWith('.json')) continue;
    // A host that is ending may delete its record after the folder was listed.
    const { host } = JSON.parse(await readFile(join(folder, name), 'utf8').catch(() => '{}'));
    if (!host || !(await isListening(host.socket))) continue;
    // The second signal aborts its running calls.
    for (const signal of ['SIGTERM', 'SIGINT']) signalIfRunning(host.pid, signal);
    await vi.waitUntil(async () => !(await isListening(host.socket)), { timeout: 20_000 });
  }
}
