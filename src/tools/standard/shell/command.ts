import { existsSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { messageOf } from '../../../base/errors.js';
import { type ProcessTree, spawnTree } from '../../process-tree.js';
import { type CommandRights, type CommandSetting, type Confinement, confine } from './confinement.js';
import { onTerminal } from './terminal.js';

export type { CommandSetting };

/** In the sandbox, bash takes itself for a remote shell and would read `.bashrc`, with whatever secrets that exports. */
export const SHELL = existsSync('/bin/bash') ? (['/bin/bash', '--norc'] as const) : (['/bin/sh'] as const);

/**
 * Node's own pipes are sockets, which `> /dev/stderr` cannot open and to which a sandboxed Node program prints
 * nothing, so the output goes through `cat`. That ignores SIGTERM in order to pass on the last of it. The exit code
 * comes on descriptor 3 as soon as the command ends, even if a background child holds the pipe open.
 */
const OUTSIDE = `trap '' TERM; { trap - TERM; "$@" 3>&-; echo $? >&3; } | /bin/cat`;
/**
 * Runs in the sandbox: prints `+` to show that it has started, then waits for a line on stdin before the command runs.
 * Codex's own complaints stay apart, on stderr.
 */
const INSIDE = 'printf +; read -r _ || exit; export TMPDIR="$1"; cd "$2" 2>&1 || exit; shift 2; exec "$@" 2>&1';

const START_MS = 30_000;
const CANCELLED_START_MS = 3_000;
const COMPLAINT_CHARS = 2_000;
const DRAIN_MS = 1_000;

export interface CommandRun extends CommandRights {
  readonly command: string;
  /** `bytes` is the size of the text before it was decoded. */
  onOutput(text: string, bytes: number): unknown;
  /** With this, the command runs on a pseudo-terminal. It is called when the command starts, with the way to type there. */
  onTerminal?(type: (keys: string) => void): void;
  /** The command has added these repositories to the index as submodules, and they were taken out again. */
  onUnstaged?(paths: readonly string[]): void;
}

/** Resolves once no process of the command is left, with its exit code, or with nothing if it was ended. */
export async function runCommand(setting: CommandSetting, run: CommandRun): Promise<number | undefined> {
  if (process.platform === 'win32') throw notStarted(run, 'The shell needs Linux or macOS. On Windows, use WSL.');
  const plain = [...SHELL, '-c', run.command];
  const { words, env } = run.onTerminal ? onTerminal(SHELL, run.command) : { words: plain, env: {} };
  const confinement = await confine(setting, run).catch((error) => {
    if (!run.signal.aborted) throw notStarted(run, messageOf(error));
  });
  if (!confinement) return undefined;
  const { mustEnd } = confinement;
  try {
    const tree = start(setting, run, { ...confinement, env: { ...confinement.env, ...env } }, words);
    const code = await follow(tree, { ...run, signal: mustEnd ? AbortSignal.any([run.signal, mustEnd]) : run.signal });
    mustEnd?.throwIfAborted();
    return code;
  } finally {
    const unstaged = await confinement.finish();
    if (unstaged.length > 0) run.onUnstaged?.(unstaged);
  }
}

function notStarted({ sandboxed }: CommandRun, why: string): Error {
  return new Error(
    `Nothing ran: ${sandboxed ? 'the sandbox is unavailable' : 'the shell did not start'}. ${why}`.trim(),
  );
}

function start({ workspace }: CommandSetting, run: CommandRun, confinement: Confinement, command: readonly string[]) {
  const { words, env, temporary, scratch, tidy } = confinement;
  const cwd = workspace.root;
  const inside = ['/bin/sh', '-c', INSIDE + (run.onTerminal ? '' : ' </dev/null'), 'sh', temporary, run.folder ?? cwd];
  try {
    return spawnTree('/bin/sh', ['-c', OUTSIDE, 'sh', ...words, ...inside, ...command], {
      cwd,
      env,
      scratch,
      tidy,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
  } catch (error) {
    throw notStarted(run, messageOf(error));
  }
}

async function follow({ root, end }: ProcessTree, run: CommandRun): Promise<number | undefined> {
  const { signal } = run;
  let complaint = '';
  let status = '';
  let started = false;
  root.on('error', (error) => {
    complaint = error.message;
  });
  const [stdin, stdout, stderr, exitCode] = root.stdio as unknown as [Writable, Readable, Readable, Readable];
  stderr.setEncoding('utf8').on('data', (text: string) => {
    complaint = (complaint + text).slice(-COMPLAINT_CHARS);
  });
  exitCode.setEncoding('utf8').on('data', (text: string) => {
    if (!signal.aborted) status += text;
    void end();
  });
  // A process that got away from the tree could hold these open for ever. The one that holds stdout is ours.
  root.on('exit', () => {
    setTimeout(() => [stderr, exitCode].map((stream) => stream.destroy()), DRAIN_MS).unref();
  });
  const closed = new Promise((resolve) => root.on('close', resolve));
  stdin.on('error', () => {});
  // A signal during start-up stops Codex from cleaning up, so an early cancel only withholds the line that `INSIDE` waits for.
  let deadline: NodeJS.Timeout | undefined;
  const giveUpAfter = (ms: number) => {
    clearTimeout(deadline);
    deadline = setTimeout(end, ms);
  };
  const cancel = () => (started ? void end() : giveUpAfter(CANCELLED_START_MS));
  giveUpAfter(signal.aborted ? CANCELLED_START_MS : START_MS);
  signal.addEventListener('abort', cancel);
  try {
    const decoder = new StringDecoder();
    for await (const chunk of stdout as AsyncIterable<Buffer>) {
      const output = started ? chunk : chunk.subarray(1);
      if (!started) {
        started = true;
        clearTimeout(deadline);
        if (signal.aborted) stdin.end();
        else if (!run.onTerminal) stdin.end('\n');
        else {
          stdin.write('\n');
          run.onTerminal((keys) => stdin.write(keys));
        }
      }
      if (output.length > 0) await run.onOutput(decoder.write(output), output.length);
    }
    const rest = decoder.end();
    if (rest) await run.onOutput(rest, 0);
    await closed;
  } finally {
    clearTimeout(deadline);
    signal.removeEventListener('abort', cancel);
    stdin.destroy();
    await end();
  }
  if (!started && !signal.aborted) throw notStarted(run, complaint || 'It gave no sign of starting.');
  return status ? Number.parseInt(status, 10) : undefined;
}
