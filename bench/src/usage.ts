import { existsSync, readFileSync } from 'node:fs';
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

function childUsage(): Usage {
  const children = `/proc/self/task/${process.pid}/children`;
  const [pid] = existsSync(children) ? readFileSync(children, 'utf8').split(' ') : [];
  if (!pid) return { peakBytes: Number.NaN, cpuMs: Number.NaN };
  const read = (file: string) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  const userAndSystem = read('stat').split(') ')[1]?.split(' ').slice(11, 13).map(Number);
  return { peakBytes: Number(/VmHWM:\s*(\d+)/.exec(read('status'))?.[1]) * 1024, cpuMs: sum(userAndSystem) * TICK_MS };
}
