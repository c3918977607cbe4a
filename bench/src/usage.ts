import { existsSync, readFileSync, writeFileSync } from 'node:fs';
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

function counter(pid: string, file: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/${file}`, 'utf8'))?.[1]);
}

function childUsage(): Usage {
  const children = `/proc/self/task/${process.pid}/children`;
  const [pid] = existsSync(children) ? readFileSync(children, 'utf8').split(' ') : [];
  if (!pid) return { peakBytes: Number.NaN, cpuMs: Number.NaN };
  const userAndSystem = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ').slice(11, 13).map(Number);
  return { peakBytes: counter(pid, 'status', 'VmHWM') * 1024, cpuMs: sum(userAndSystem) * TICK_MS };
}
