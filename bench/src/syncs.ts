import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

// Counts syncs to disk from outside a process, so that no contender is taken at its word.

const STRACE = ['strace', '-f', '-qq', '-y', '--seccomp-bpf', '-e', 'trace=fsync,fdatasync'] as const;

export function canCountSyncs(): boolean {
  return spawnSync(STRACE[0], [...STRACE.slice(1), 'true']).status === 0;
}

/** A command that runs the one after it, and logs its syncs. */
export function loggingSyncs(log: string): string[] {
  return [...STRACE, '-o', log];
}

/** How often a write-ahead log in this folder was synced so far. SQLite does that once for each commit. */
export function syncedCommits(log: string, folder: string): number {
  const lines = readFileSync(log, 'utf8').split('\n');
  return lines.filter((line) => line.includes(`<${folder}/`) && line.includes('-wal>')).length;
}
