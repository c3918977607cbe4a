import { existsSync } from 'node:fs';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { messageOf } from '../../../base/errors.js';
import type { CodexOptions } from '../../../codex/process/binary.js';
import { sandboxPrefix } from '../../../codex/process/sandbox.js';
import { spawnTree } from '../../process-tree.js';
import { commandRules } from '../access/command-rules.js';
import type { Workspace } from '../workspace.js';
import { commandEnvironment } from './environment.js';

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
const INSIDE =
  'printf +; read -r _ || exit; export TMPDIR="$1"; cd "$2" 2>&1 || exit; shift 2; exec "$@" </dev/null 2>&1';

const START_MS = 30_000;
const CANCELLED_START_MS = 3_000;
const COMPLAINT_CHARS = 2_000;
const DRAIN_MS = 1_000;

export interface CommandSetting {
  readonly workspace: Workspace;
  readonly codex: CodexOptions;
  readonly env: Readonly<Record<string, string>>;
}

export interface CommandRun {
  readonly command: string;
  /** Where it starts, if not in the workspace's root. The sandbox's rules do not depend on it. */
  readonly folder?: string;
  readonly sandboxed: boolean;
  /** Whether the sandbox lets it change the workspace. */
  readonly writes: boolean;
  readonly signal: AbortSignal;
  /** `bytes` is the size of the text before it was decoded. */
  onOutput(text: string, bytes: number): unknown;
}

/** Resolves once no process of the command is left, with its exit code, or with nothing if it was ended. */
export async function runCommand(setting: CommandSetting, run: CommandRun): Promise<number | undefined> {
  const { sandboxed, signal } = run;
  const notStarted = (why: string) =>
    new Error(`Nothing ran: ${sandboxed ? 'the sandbox is unavailable' : 'the shell did not start'}. ${why}`.trim());
  if (process.platform === 'win32') throw notStarted('The shell needs Linux or macOS. On Windows, use WSL.');
  const tree = await start(setting, run).catch((error) => {
    if (!signal.aborted) throw notStarted(messageOf(error));
  });
  if (!tree) return undefined;
  const { root, end } = tree;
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
        stdin.end(signal.aborted ? '' : '\n');
      }
      if (output.length > 0) await run.onOutput(decoder.write(output), output.length);
    }
    const rest = decoder.end();
    if (rest) await run.onOutput(rest, 0);
    await closed;
  } finally {
    clearTimeout(deadline);
    signal.removeEventListener('abort', cancel);
    await end();
  }
  if (!started && !signal.aborted) throw notStarted(complaint || 'It gave no sign of starting.');
  return status ? Number.parseInt(status, 10) : undefined;
}

async function start({ workspace, codex, env }: CommandSetting, run: CommandRun) {
  const { command, folder, sandboxed, writes, signal } = run;
  const cwd = workspace.root;
  const scratch = await realpath(await mkdtemp(join(tmpdir(), 'meanwhile-')));
  try {
    const rules = sandboxed ? await commandRules(workspace.access, { scratch, writes, signal }) : undefined;
    const sandbox = rules && (await sandboxPrefix(codex, rules));
    const words = [
      ...(sandbox?.words ?? []),
      '/bin/sh',
      '-c',
      INSIDE,
      'sh',
      scratch,
      folder ?? cwd,
      ...SHELL,
      '-c',
      command,
    ];
    return spawnTree('/bin/sh', ['-c', OUTSIDE, 'sh', ...words], {
      cwd,
      scratch,
      env: { ...commandEnvironment(sandboxed), ...rules?.env, ...env, ...sandbox?.env },
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
  } catch (error) {
    await rm(scratch, { recursive: true, force: true });
    throw error;
  }
}
