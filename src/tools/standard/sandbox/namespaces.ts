// The Linux namespaces that a conversation's commands join. Open descriptors keep them alive, and no process does, so they
// end with the host however it ends.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { close as closeDescriptor, openSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bubblewrap } from '../../../codex/process/sandbox.js';
import { systemProgram } from '../access/git.js';
import { socketFilter } from './socket-filter.js';

const START_MS = 10_000;
const KINDS = { user: 'user', mount: 'mnt', net: 'net' };
/** It stays until the host has opened its namespaces, and closes its stdin. */
const FIRST_PROCESS = 'echo $$; read -r _';

/** Whether joining works depends on the system and not on the mounts, so it is tried only until it has worked once. */
let hasJoined = false;

export interface Namespaces {
  /** The words to put before a command. With `network`, it stays on the host's network and does not join the loopback. */
  prefix(cwd: string, network: boolean): string[];
  /** Never rejects. Unmounting an overlay syncs its whole disk, so it can take long. */
  close(): Promise<void>;
}

/** Rejects if this system does not let a command join them, or cannot make these `mounts`. */
export async function makeNamespaces(folder: string, mounts: readonly string[]): Promise<Namespaces> {
  const nsenter = systemProgram('nsenter');
  if (!nsenter) throw new Error('The program nsenter, from util-linux, is missing.');
  const bwrap = bubblewrap();
  const filter = join(folder, 'socket-filter');
  await writeFile(filter, socketFilter());
  const held = await openNew(bwrap, mounts);
  const close = () => closeAll(held.splice(0));
  const prefix = (cwd: string, network: boolean) => [
    ...['/bin/sh', '-c', 'exec "$@" 4<"$0"', filter, nsenter, '--preserve-credentials'],
    ...held.flatMap(({ kind, descriptor }) =>
      network && kind === 'net' ? [] : `--${kind}=/proc/${process.pid}/fd/${descriptor}`,
    ),
    ...[bwrap, '--unshare-user', '--dev-bind', '/', '/', '--seccomp', '4', '--chdir', cwd, '--'],
  ];
  try {
    const [program = '', ...words] = [...prefix('/', false), '/bin/sh', '-c', ':'];
    if (!hasJoined) await promisify(execFile)(program, words, { env: {}, cwd: '/', timeout: START_MS });
    hasJoined = true;
    return { prefix, close };
  } catch (cause) {
    await close();
    throw new Error((cause as { stderr?: string }).stderr?.trim() || 'No command can join them.', { cause });
  }
}

async function closeAll(held: readonly { descriptor: number }[]): Promise<void> {
  await Promise.allSettled(held.map(({ descriptor }) => promisify(closeDescriptor)(descriptor)));
}

async function openNew(bwrap: string, mounts: readonly string[]) {
  const words = ['--unshare-user', '--unshare-net', '--dev-bind', '/', '/', ...mounts, '/bin/sh', '-c', FIRST_PROCESS];
  const first = spawn(bwrap, words, { env: {}, cwd: '/', timeout: START_MS });
  let complaint = '';
  first.stderr.on('data', (text) => {
    complaint += text;
  });
  first.stdin.on('error', () => {});
  const closed = once(first, 'close');
  const held: { kind: string; descriptor: number }[] = [];
  try {
    const [pid] = await Promise.race([once(first.stdout, 'data'), closed.then(() => [])]);
    if (!pid) throw new Error(complaint.trim());
    for (const [kind, name] of Object.entries(KINDS)) {
      held.push({ kind, descriptor: openSync(`/proc/${Number(pid)}/ns/${name}`, 'r') });
    }
    return held;
  } catch (error) {
    await closeAll(held);
    throw error;
  } finally {
    first.stdin.end();
    await closed.catch(() => undefined);
  }
}
