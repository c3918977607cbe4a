import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { MAIN } from '../command.js';
import { PLAIN_ENV } from '../environment.js';
import { median, now, timed } from '../measure.js';
import { ANSWER, prompt, QUESTION } from '../model/plans.js';
import { PROGRESS } from '../processes/endless-job.js';
import type { Row } from '../row.js';

const RUNS = 31;
const GIVE_UP_MS = 30_000;
const ID = 'job';
const MESSAGE = prompt('one', ID);
const SCREEN = [MESSAGE, QUESTION, ANSWER, PROGRESS];
const TOOLS = fileURLToPath(new URL('../processes/endless-job.js', import.meta.url));
const STARTING = 'Starting.';
const CTRL_D = '\x04';

const hasScript = spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout?.includes('util-linux');

export const attach: Row = {
  name: 'attach',
  title: 'Attaching a chat to a running host',
  unavailable: hasScript ? undefined : "util-linux's `script`, which gives it a terminal, is not installed",
  async run(arena) {
    const { home, data } = await arena.place();
    const env = { ...PLAIN_ENV, CODEX_HOME: home, MEANWHILE_DATA: data, MEANWHILE_STORE: '' };
    const command = (...args: string[]) => execFileSync(process.execPath, [MAIN, ...args], { env, stdio: 'pipe' });
    const chat: number[] = [];
    const help: number[] = [];
    command('run', MESSAGE, '--conversation', ID, '--tools', TOOLS, '--background');
    try {
      // These two wait for the job to start, and for the answer.
      await timeToShow([PROGRESS], env);
      command('run', QUESTION, '--conversation', ID, '--background');
      await timeToShow(SCREEN, env);
      while (chat.length < RUNS) {
        chat.push(await timeToShow(SCREEN, env));
        help.push(await timed(() => command('--help')));
      }
    } finally {
      command('stop', ID);
    }
    return {
      lines: [
        { label: '`meanwhile chat -c ID`', ms: chat },
        { label: '`meanwhile --help`', ms: help },
      ],
      figures: [{ what: 'Time ÷ `--help`', value: median(chat) / median(help), target: ['at most', 3] }],
    };
  },
};

/** From the start of the command, in a terminal that is ready, until it has drawn all these texts. */
async function timeToShow(texts: readonly string[], env: NodeJS.ProcessEnv): Promise<number> {
  const line = `stty cols 80 rows 24; echo ${STARTING}; exec "$NODE" "$MAIN" chat --conversation ${ID}`;
  const terminal = spawn('script', ['--quiet', '--flush', '--command', line, '/dev/null'], {
    env: { ...env, SHELL: '/bin/sh', TERM: 'xterm-256color', NODE: process.execPath, MAIN },
    timeout: GIVE_UP_MS,
  });
  let output = '';
  let started: number | undefined;
  let shown: number | undefined;
  terminal.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    const at = now();
    output += chunk;
    const text = stripVTControlCharacters(output);
    if (text.includes(STARTING)) started ??= at;
    if (shown !== undefined || !texts.every((expected) => text.includes(expected))) return;
    shown = at;
    terminal.stdin.write(CTRL_D);
  });
  await once(terminal, 'close');
  if (started === undefined || shown === undefined)
    throw new Error(`The chat did not show ${JSON.stringify(texts)}:\n${output}`);
  return shown - started;
}
