import { execFile, spawn, spawnSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { shellWord } from '../../src/cli/output/terminal.js';
import { MAIN } from './command.js';
import { endHosts } from './hosts.js';
import { signalIfRunning } from './signal.js';

const installed = spawnSync('tmux', ['-V']).status === 0;
/** The first pane of a server, which runs the command. */
const PANE = '%0';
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
 * Sends commands to a tmux server over one connection, which costs far less than a process for each. It attaches to a
 * session of its own, since tmux does not flag the bell of a window that a client has in view.
 */
function controlClient(server: string[]) {
  const client = spawn('tmux', [...server, '-C', 'new-session', 'cat'], { stdio: ['pipe', 'pipe', 'ignore'] });
  client.stdin.on('error', () => undefined);
  const lines = createInterface({ input: client.stdout })[Symbol.asyncIterator]();
  async function reply() {
    let stamp: string | undefined;
    const text: string[] = [];
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      if (stamp === undefined) stamp = /^%begin (.*)/.exec(line.value)?.[1];
      else if (line.value === `%end ${stamp}`) return text.join('\n');
      else if (line.value === `%error ${stamp}`) break;
      else text.push(line.value);
    }
    throw new Error(`tmux failed: ${text.join('\n') || 'its server has ended'}`);
  }
  const quoted = (word: string) =>
    `"${word.replace(/["$~\\\r\n]/g, (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`)}"`;
  let last = reply();
  return (...words: string[]) => {
    const send = () => {
      client.stdin.write(`${words.map(quoted).join(' ')}\n`);
      return reply();
    };
    last = last.then(send, send);
    return last;
  };
}

/**
 * Runs a command in an 80 by 24 terminal of a private tmux server, which ends with the test, as do its hosts. When
 * the command ends, the terminal shows `[exit N, terminal restored]`, or `changed` if its settings are not as they were.
 */
export async function openTerminal(model, command: string[], { env = {}, cwd = join(model.data, '..') } = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'tmux-'));
  const { NO_COLOR, TMUX, ...inherited } = process.env;
  const environment = { ...inherited, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data, ...env };
  const server = ['-u', '-S', join(folder, 'socket'), '-f', '/dev/null'];
  const tmux = async (...args: string[]) =>
    (await promisify(execFile)('tmux', [...server, ...args], { env: { ...environment, TMUX_PANE: PANE } })).stdout;
  const script = `before=$(stty -g); ${command.map(shellWord).join(' ')}; code=$?
    [ "$before" = "$(stty -g)" ] && state=restored || state=changed; echo "[exit $code, terminal $state]"; exec cat`;
  const session = ['new-session', '-d', '-x', '80', '-y', '24', '-c', cwd, '-P', '-F', '#{pane_pid}'];
  const shell = (await tmux(...session, 'sh', '-c', script)).trim();
  const control = controlClient(server);
  const onPane = (name: string, ...args: string[]) => control(name, '-t', PANE, ...args);
  const pid = () => Number(spawnSync('pgrep', ['-P', shell], { encoding: 'utf8' }).stdout);
  onTestFinished(async () => {
    const running = pid();
    if (running) signalIfRunning(running, 'SIGKILL');
    await tmux('kill-server').catch(() => undefined);
    await endHosts(environment.MEANWHILE_DATA);
    await rm(folder, { recursive: true, force: true });
  });

  const capture = async (...options: string[]) => (await onPane('capture-pane', '-p', ...options)).trimEnd();
  const press = (...keys: string[]) => onPane('send-keys', ...keys);
  const type = (text: string) => onPane('send-keys', '-l', '--', text);
  const ask = async (format: string) => (await onPane('display-message', '-p', format)).trim();
  return {
    tmux,
    ask,
    /** The command's process ID. */
    pid,
    press,
    type,
    enter: (text: string) => type(`${text}\r`),
    paste: (text: string) => control('set-buffer', '--', text).then(() => onPane('paste-buffer', '-p')),
    /** Waits until the command has been told the new size, which tmux does late if it has just told it another. */
    async resize(columns: number, rows: number) {
      await tmux('resize-window', '-x', `${columns}`, '-y', `${rows}`);
      const stty = ['-c', 'stty size <"$0"', await ask('#{pane_tty}')];
      const size = async () => (await promisify(execFile)('sh', stty)).stdout;
      await expect.poll(size, { interval: 20 }).toBe(`${rows} ${columns}\n`);
    },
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
      await expect.poll(look, { interval: 20, timeout: 40_000 }).toMatch(expected);
      return screen;
    },
  };
}
