import { execFile, spawnSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { shellWord } from '../../src/cli/output/terminal.js';
import { MAIN } from './command.js';
import { endHosts } from './hosts.js';

const installed = spawnSync('tmux', ['-V']).status === 0;
const MISSING = 'tmux is not installed, and this test drives a real terminal with it';

/** A test that needs tmux. Without it, it is skipped with the reason, or under CI fails. */
export function terminalTest(name: string, body: () => Promise<void>) {
  test(name, async ({ skip }) => {
    if (!installed && process.env.CI) throw new Error(MISSING);
    skip(!installed, MISSING);
    await body();
  });
}

export function meanwhile(...args: string[]) {
  return [process.execPath, MAIN, ...args];
}

/**
 * Runs a command in an 80 by 24 terminal of a private tmux server, which ends with the test, as do its hosts. When
 * the command ends, the terminal shows `[exit N, terminal restored]`, or `changed` if its settings are not as they were.
 */
export async function openTerminal(model, command: string[], { env = {}, cwd = join(model.data, '..') } = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'tmux-'));
  const { NO_COLOR, TMUX, ...inherited } = process.env;
  const environment = { ...inherited, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data, ...env };
  const tmux = async (...args: string[]) => {
    const all = ['-u', '-S', join(folder, 'socket'), '-f', '/dev/null', ...args];
    return (await promisify(execFile)('tmux', all, { env: environment })).stdout;
  };
  const script = `before=$(stty -g); ${command.map(shellWord).join(' ')}; code=$?
    [ "$before" = "$(stty -g)" ] && state=restored || state=changed; echo "[exit $code, terminal $state]"; exec cat`;
  await tmux('new-session', '-d', '-x', '80', '-y', '24', '-c', cwd, 'sh', '-c', script);
  const ask = async (format: string) => (await tmux('display-message', '-p', format)).trim();
  const shell = await ask('#{pane_pid}');
  const pid = () => Number(spawnSync('pgrep', ['-P', shell], { encoding: 'utf8' }).stdout);
  onTestFinished(async () => {
    const running = pid();
    if (running) process.kill(running, 'SIGKILL');
    await tmux('kill-server').catch(() => undefined);
    await endHosts(environment.MEANWHILE_DATA);
    await rm(folder, { recursive: true, force: true });
  });

  const capture = async (...options: string[]) => (await tmux('capture-pane', '-p', ...options)).trimEnd();
  const press = (...keys: string[]) => tmux('send-keys', ...keys);
  const type = (text: string) => tmux('send-keys', '-l', '--', text);
  return {
    tmux,
    ask,
    /** The command's process ID. */
    pid,
    press,
    type,
    enter: (text: string) => type(`${text}\r`),
    paste: (text: string) => tmux('set-buffer', '--', text).then(() => tmux('paste-buffer', '-p')),
    screen: () => capture(),
    /** The screen and all that has scrolled off it; with `-e`, with its colours. */
    everything: (...options: string[]) => capture('-S', '-', ...options),
    /** Waits until the screen shows this, and returns the screen. */
    async shows(expected: string | RegExp) {
      let screen = '';
      const look = async () => {
        screen = await capture();
        return screen;
      };
      await expect.poll(look, { interval: 100, timeout: 40_000 }).toMatch(expected);
      return screen;
    },
  };
}
