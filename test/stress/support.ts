import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** The processes of these tests get no more heap than a small container would give them. */
export const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=512' };
export const TIME_LIMIT_MS = 300_000;

/** Runs an export of `jobs.js` in such a process, on a runtime with these options, and returns its result. */
export async function runJob(model, name: string, input = {}, options = {}) {
  const settings = JSON.stringify({ name, input, options: { codex: model.codex, data: model.data, ...options } });
  const { stdout } = await promisify(execFile)(process.execPath, [`${import.meta.dirname}/run-job.js`, settings], {
    env: { ...process.env, ...SMALL_HEAP },
    timeout: TIME_LIMIT_MS,
  });
  return JSON.parse(stdout);
}
