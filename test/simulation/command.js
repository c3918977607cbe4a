import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));

/** Runs main.js in a process of its own, exactly as a failure is replayed, and returns what it prints. */
export function runSimulation(flags) {
  // Nearly all that a run allocates is soon garbage, so a large young generation saves time. The soak keeps every core
  // busy, so more threads for the collector would only add work.
  const args = ['--max-semi-space-size=64', '--single-threaded-gc', MAIN, ...flags.split(' ')];
  return text(spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] }).stdout);
}
