import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Worker } from 'node:worker_threads';
import { sum } from './measure.js';

export interface Usage {
  readonly peakBytes: number;
  readonly cpuMs: number;
}

/** Linux counts CPU time in hundredths of a second. */
const TICK_MS = 10;

/** What this process has used so far, and what its Codex has. Only Linux tells the second; elsewhere it is NaN. */
export function usage(): { own: Usage; codex: Usage } {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  return { own: { peakBytes: maxRSS * 1024, cpuMs: (userCPUTime + systemCPUTime) / 1000 }, codex: childUsage() };
}

/** All that this process has written so far, to files, pipes and sockets. Linux only. */
export function writtenBytes(): number {
  return counter('self', 'io', 'wchar');
}

/** Returns a function that tells by how many bytes resident memory, at its peak, has exceeded what it is now. Linux only. */
export function watchMemory(): () => number {
  // This makes Linux forget the peak so far.
  writeFileSync('/proc/self/clear_refs', '5');
  const before = counter('self', 'status', 'VmRSS');
  return () => (counter('self', 'status', 'VmHWM') - before) * 1024;
}

/** The bytes in use after a garbage collection: all that are resident, and those that the main thread's objects take. */
export function retainedMemory(): { resident: number; heap: number } {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc()');
  const { rss, heapUsed, external } = process.memoryUsage();
  return { resident: rss, heap: heapUsed + external };
}

/**
 * Returns a function that counts the worker threads that have started since and still run. It adds one if this process
 * has a Codex, which alone could hold a model's thread. Linux only.
 */
export function watchThreads(): () => number {
  const workers: Worker[] = [];
  process.on('worker', (worker) => workers.push(worker));
  return () => workers.filter(({ threadId }) => threadId >= 0).length + (childPid() ? 1 : 0);
}

function childPid(): string | undefined {
  const children = `/proc/self/task/${process.pid}/children`;
  return existsSync(children) ? readFileSync(children, 'utf8').split(' ')[0] : undefined;
}

function counter(pid: string, file: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/${file}`, 'utf8'))?.[1]);
}

function childUsage(): Usage {
  const pid = childPid();
  if (!pid) return { peakBytes: Number.NaN, cpuMs: Number.NaN };
  const userAndSystem = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11, 13).map(Number);
  return { peakBytes: counter(pid, 'status', 'VmHWM') * 1024, cpuMs: sum(userAndSystem) * TICK_MS };
}
