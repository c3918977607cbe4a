import { randomInt } from 'node:crypto';
import { mkdir, mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { expect, onTestFinished } from 'vitest';
import { entryFor, knownVersion } from '../../src/domain/file-versions.js';
import { standardTools } from '../../src/tools/index.js';
import { failed, outcomeOf } from '../../src/tools/outcome.js';
import { ToolRegistry } from '../../src/tools/registry.js';
import { removeSandboxFolder } from '../../src/tools/sandbox-folders.js';
import { liveProcesses } from '../soak/processes.js';

/** Calls tools as the runtime does, with no model. A call is the promise of its outcome, with what it has said so far. */
export function caller(tools) {
  const registry = new ToolRegistry(tools);
  // Time moves on with each call and each use of a file, however quick they are.
  let now = 0;
  const tick = () => (now = Math.max(now + 0.001, Date.now()));
  const keys = new Map();
  const sandboxes = join(tmpdir(), `sandboxes-test-${randomInt(1e12)}`);
  let isUsed = false;
  const readKey = async (key) => keys.get(key);
  const inOrder = pLimit(1);
  const fileVersions = {
    known: (path) => inOrder(() => knownVersion(readKey, path)),
    list: async () => undefined,
    used(use) {
      const at = tick();
      void inOrder(() => entryFor(readKey, use, at, {}).then((entry) => entry && keys.set(...entry)));
    },
  };
  return (name: string, input = {}, overrides = {}) => {
    // These run in reverse order, so the first one runs after every call has ended.
    if (!isUsed) onTestFinished(() => removeSandboxFolder(sandboxes));
    isUsed = true;
    const controller = new AbortController();
    const said = { progress: [], notify: [], show: [], attach: [], changed: [] };
    const sinks = Object.entries(said).map(([kind, list]) => [kind, (value) => list.push(value)]);
    const context = {
      calledAt: tick(),
      fileVersions,
      sandboxFolder: join(sandboxes, 'chat'),
      signal: controller.signal,
      ...Object.fromEntries(sinks),
      ...overrides,
    };
    const outcome = registry
      .check({ name, arguments: JSON.stringify(input) })
      .then((checked) =>
        checked.problem ? failed(checked.problem) : outcomeOf(() => checked.tool.run(checked.input, context), 1e7),
      );
    onTestFinished(async () => {
      controller.abort();
      await outcome;
    });
    return Object.assign(outcome, { said, cancel: () => controller.abort() });
  };
}

/** The standard tools on an empty `workspace`, which has a folder `outside` and a Codex `home` beside it. */
export async function inWorkspace(options = (_folders) => ({})) {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'tools-test-')));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  const folders = { workspace: join(root, 'my "wörk" $x'), outside: join(root, 'outside'), home: join(root, 'home') };
  for (const folder of Object.values(folders)) await mkdir(folder);
  const { workspace, home } = folders;
  return { ...folders, use: caller(standardTools({ workspace, codex: { home }, ...options(folders) })) };
}

/** A script that starts four sleepers which are hard to end, and a count of those that are running. */
export function sleepers() {
  const sleep = `sleep 90.${randomInt(1e9)}`;
  const script = `(setsid ${sleep} &); env -i setsid ${sleep} & (trap '' TERM; exec ${sleep}) & ${sleep} &`;
  const count = () => liveProcesses().filter(({ command }) => command === sleep).length;
  return { script, count };
}

export const failure = (pattern: RegExp) => ({ status: 'error', text: expect.stringMatching(pattern) });
