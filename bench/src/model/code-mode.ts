import { type Call, freeFormCall, type Item, nativeCall } from './items.js';
import { type Request, textOf } from './request.js';

// How the model uses Codex's code mode, where each script runs in a cell that yields to the model from time to time.

export const EXEC = 'exec';
/** Longer than any workload, so that the model is never asked only to wait again. */
export const LONG_YIELD_MS = 3_600_000;
/** How long the model waits for one cell while another may have a result. An `eager` model does not wait at all. */
const POLL_MS = 1000;

/** With no `yieldMs`, Codex's default holds. */
export function exec(code: string, yieldMs?: number): Item {
  return freeFormCall(EXEC, yieldMs === undefined ? code : `// @exec: {"yield_time_ms":${yieldMs}}\n${code}`);
}

export function waitForCell(cell: string, yieldMs?: number): Item {
  return nativeCall('wait', { cell_id: cell, yield_time_ms: yieldMs });
}

export function runningCellIn(output: string): string | undefined {
  return /^Script running with cell ID (\S+)/m.exec(output)?.[1];
}

/**
 * Starts calls whose results the model must read before it can choose the next.
 *
 * With `all`, one cell returns all their results. Code mode has no `any`: the model can wait for only one cell, cells
 * share nothing while they run, and a notice wakes nobody. The nearest thing is a cell that gives notice of each result
 * and yields at it. The model waits long while one cell is open, and polls while several are.
 */
export function stepwise(calls: readonly Call[], wait: string, request: Request, finished: (step: number) => boolean) {
  const started = `[${calls.map(({ name, arguments: input }) => `tools.${name}(${JSON.stringify(input)})`)}]`;
  if (wait === 'all') return exec(`text(await Promise.all(${started}));`, LONG_YIELD_MS);
  const open = openCells(request, finished);
  const pollMs = wait === 'eager' ? 0 : POLL_MS;
  const yieldMs = open.length + Math.sign(calls.length) > 1 ? pollMs : LONG_YIELD_MS;
  if (calls.length === 0) return waitForCell(String(open.at(-1)), yieldMs);
  if (calls.length === 1) return exec(`notify(await ${started.slice(1, -1)});`, yieldMs);
  return exec(`await Promise.all(${started}.map(async (call) => { notify(await call); yield_control(); }));`, yieldMs);
}

/** The cells that have a call whose result the model has not read, oldest first. */
function openCells({ input }: Request, finished: (step: number) => boolean): string[] {
  return input.flatMap(({ input: code = '', call_id: id }) => {
    if ([...code.matchAll(/"step":(\d+)/g)].every(([, step]) => finished(Number(step)))) return [];
    return input.flatMap((item) => (item.call_id === id && runningCellIn(textOf(item.output))) || []);
  });
}
