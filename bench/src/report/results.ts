import { cpus, loadavg, totalmem, type } from 'node:os';
import { Arena } from '../arena.js';
import type { Row } from '../row.js';
import type { Stores } from '../scale/stores.js';
import type { Outcome } from './outcome.js';

/** A row's raw samples, and the conditions under which they were taken. */
export interface Result extends Outcome, Omit<Row, 'run' | 'withoutPeers'> {
  readonly machine: string;
  /** The machine's load average over the minute before the row began. */
  readonly load: number;
}

export async function resultOf(
  { run, withoutPeers: _, ...row }: Row,
  stores: Stores,
  samples: number,
): Promise<Result> {
  const processor = `${cpus().length} cores of ${cpus()[0]?.model.trim()}`;
  const machine = `${processor}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}, Node ${process.versions.node}`;
  const [load = 0] = loadavg();
  const arena = new Arena();
  try {
    return { ...row, machine, load, ...(await run(arena, stores, samples)) };
  } finally {
    await arena.close();
  }
}
