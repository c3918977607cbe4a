import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = join(ROOT, 'dist/cli/main.cjs');

/**
 * Starts the built command on a scripted model's Codex home and data folder. It is killed when the test ends.
 * With an `input` of null, its stdin stays open.
 */
export function startCommand(model, args: string[], { input = '', env = {}, cwd = ROOT, main = MAIN } = {}) {
  const child = spawn(process.execPath, [main, ...args], {
    cwd,
    env: { ...process.env, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data, ...env },
  });
  return follow(child, input);
}

/** Gives a process its input, collects its output, and calls `kill` when the test ends. */
export function follow(child: ChildProcess, input: string | null, kill: () => unknown = () => child.kill('SIGKILL')) {
  child.stdin.on('error', () => {});
  if (input !== null) child.stdin.end(input);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  const done = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  onTestFinished(async () => {
    kill();
    await done;
  });
  /** Resolves with the first match of `pattern` in either stream. */
  async function printed(pattern: RegExp) {
    for (let ended = false; ; ) {
      const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
      if (match) return match;
      if (ended) throw new Error(`It ended without printing ${pattern}:\n${output.stdout}\n${output.stderr}`);
      ended = await Promise.race([once(child, 'output').then(() => false), done.then(() => true)]);
    }
  }
  return { child, output, done, printed };
}

export function runCommand(...args: Parameters<typeof startCommand>) {
  return startCommand(...args).done;
}

/** Writes a file that goes away with the model, and returns its path. */
export async function scratchFile(model, name: string, contents: string | Uint8Array) {
  const path = join(model.data, '..', name);
  await writeFile(path, contents);
  return path;
}
