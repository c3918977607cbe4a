import { spawn } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

const MAIN = fileURLToPath(new URL('main.js', import.meta.url));

/** Runs main.js in a process of its own, exactly as a failure is replayed, and returns what it prints. */
export function runSimulation(flags) {
  return text(spawn(process.execPath, [MAIN, ...flags.split(' ')], { stdio: ['ignore', 'pipe', 'inherit'] }).stdout);
}
