import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Arena } from './arena.js';
import { now } from './measure.js';
import { type Comparison, compare, comparisonTable, type Pair } from './report/comparison.js';
import type { Outcome } from './report/outcome.js';
import { duration, padded } from './report/tables.js';
import type { Row } from './row.js';
import { ROWS } from './rows/index.js';
import { Stores } from './scale/stores.js';

/** A checkout's own benchmark, which runs that checkout's build and knows the inside of its stores. */
interface Bench {
  readonly Arena: typeof Arena;
  readonly Stores: typeof Stores;
  readonly ROWS: readonly Row[];
}

interface Effort {
  /** How often each build runs each row. */
  readonly rounds: number;
  /** The most samples that a row takes in one round, if it can take fewer. */
  readonly samples: number;
}

const CURRENT: Bench = { Arena, Stores, ROWS };

export async function loadBench(checkout: string): Promise<Bench> {
  const folder = resolve(checkout, 'bench');
  if (!existsSync(resolve(folder, 'dist/arena.js'))) {
    throw new Error(`The benchmark in ${folder} is not built. Run \`npm run bench -- --help\` in that checkout first.`);
  }
  const files = ['arena.js', 'scale/stores.js', 'rows/index.js'];
  const modules = await Promise.all(files.map((file) => import(pathToFileURL(resolve(folder, 'dist', file)).href)));
  return Object.assign({}, ...modules) as Bench;
}

async function measure(bench: Bench, stores: Stores, row: Row, samples: number): Promise<Outcome> {
  const arena = new bench.Arena();
  try {
    const own = bench.ROWS.find(({ name }) => name === row.name) as Row;
    return await (row.withoutPeers?.(arena, samples) ?? own.run(arena, stores, samples));
  } finally {
    await arena.close();
  }
}

/** Runs each row on both builds, and prints their figures side by side. */
export async function compareWith(
  baseline: Bench,
  rows: readonly Row[],
  { rounds, samples }: Effort,
): Promise<Comparison[]> {
  const pairs = new Map<Row, Pair[]>();
  for (const row of rows) {
    const inBaseline = baseline.ROWS.some(({ name }) => name === row.name);
    const obstacle = row.unavailable ?? (inBaseline ? undefined : 'the baseline has no such row');
    if (obstacle) console.log(`Skipped ${row.name}: ${obstacle}.`);
    else pairs.set(row, []);
  }

  const comparisons: Comparison[] = [];
  for (let round = 1; round <= rounds; round += 1) {
    // A row changes the stores that it uses, so each round has its own.
    const sides = [baseline, CURRENT].map((bench) => ({ bench, stores: new bench.Stores() }));
    try {
      for (const [row, taken] of pairs) {
        const begun = now();
        const outcomes = new Map<Bench, Outcome>();
        // The builds take it in turns to go first, so that a steady drift of the machine cancels out.
        for (const { bench, stores } of round % 2 === 1 ? sides : sides.toReversed()) {
          outcomes.set(bench, await measure(bench, stores, row, samples));
        }
        taken.push({ baseline: outcomes.get(baseline) as Outcome, current: outcomes.get(CURRENT) as Outcome });
        console.log(`\nRound ${round} of ${row.name} took ${duration(now() - begun)}.`);
        if (round < rounds) continue;
        const compared = compare(row.name, taken);
        console.log(`\n## ${row.title}\n\n${padded(comparisonTable(compared))}`);
        comparisons.push(...compared);
      }
    } finally {
      for (const { stores } of sides) await stores.close();
    }
  }
  return comparisons;
}
