import { spawnSync } from 'node:child_process';

// pi-durable needs a later Node than the rest of the benchmark.

export const NODE_VARIABLE = 'BENCH_NODE_22';

const path = process.env[NODE_VARIABLE] || process.execPath;
const version = path === process.execPath ? process.version : spawnSync(path, ['-v'], { encoding: 'utf8' }).stdout;
const [major = 0, minor = 0] = (version ?? '').slice(1).split('.').map(Number);

/** The path of a Node that can run it, if there is one. */
export const NODE_22 = major > 22 || (major === 22 && minor >= 19) ? path : undefined;

/** For the outcome of a row in which it takes part. */
export const WITHOUT_PI = NODE_22
  ? []
  : [`pi-durable, which needs Node 22.19 or later (set ${NODE_VARIABLE} to the path of one)`];
