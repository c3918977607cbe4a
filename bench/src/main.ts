import { writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { compareWith, loadBench } from './baseline.js';
import { now } from './measure.js';
import { NODE_VARIABLE } from './node-22.js';
import { comparisonTable, isWorse, TOLERANCE_PERCENT } from './report/comparison.js';
import { isMet } from './report/outcome.js';
import { publish, readPublished, toJson } from './report/publish.js';
import { type Result, resultOf } from './report/results.js';
import { duration, mediansTable, padded, storesTable, targetsTable } from './report/tables.js';
import type { Row } from './row.js';
import { ROWS } from './rows/index.js';
import { METHODS } from './rows/methods.js';
import { Stores } from './scale/stores.js';

const USAGE = `Usage: npm run bench -- [--publish | --samples N] [row...]
       npm run bench -- --baseline FOLDER [--rounds N] [--samples N] [row...]
       npm run bench -- --show [row...]

  --show             print the method of each row and all its published figures, and run nothing
  --publish          write the results to bench/results.json and docs/performance.md
  --baseline FOLDER  compare this build's costs with those of another checkout, whose benchmark is built
  --rounds N         how often each build runs each row (default: 2)
  --samples N        repeat a workload at most N times, for a quick look

pi-durable needs Node 22.19 or later. If this Node is older, set ${NODE_VARIABLE} to the path of one.

To compare two builds, run \`npm ci && npm run bench -- --help\` in a checkout of the earlier commit, and name that checkout
with --baseline. Each round runs a row on both builds, and the build that goes first alternates. The table gives each absolute
cost as the median of all rounds, and its ratio in each round. Where those ratios disagree, the difference is noise, so use more
rounds. No peer runs, and crowd runs only with one certificate. Each checkout uses its own model and its own code for filling
stores, so compare only rows whose workload is unchanged.

The exit code is 1 if a target is missed, or if a cost is more than ${TOLERANCE_PERCENT}% above the baseline's.

Rows (default: all):
${ROWS.map(({ name, title }) => `  ${name.padEnd(16)} ${title}`).join('\n')}`;

const LATEST = fileURLToPath(new URL('../.scratch/latest.json', import.meta.url));

const OPTIONS = {
  help: { type: 'boolean' },
  show: { type: 'boolean' },
  publish: { type: 'boolean' },
  baseline: { type: 'string' },
  rounds: { type: 'string' },
  samples: { type: 'string' },
} as const;

function refuse(problem: unknown): never {
  console.error(`${problem instanceof Error ? problem.message : problem}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  try {
    return parseArgs({ options: OPTIONS, allowPositionals: true });
  } catch (error) {
    return refuse(error);
  }
}

function countOf(flag: string, text: string | undefined, otherwise: number): number {
  if (text === undefined) return otherwise;
  return /^[1-9]\d*$/.test(text) ? Number(text) : refuse(`--${flag} takes a whole number above 0.`);
}

function printHeading({ name, title }: Pick<Row, 'name' | 'title'>): void {
  console.log(`\n## ${name}: ${title}\n`);
  if (METHODS[name]) console.log(`${METHODS[name]}\n`);
}

function printFigures(result: Result): void {
  const figures = result.table === 'stores' ? storesTable([result]) : targetsTable([result]);
  const tables = [mediansTable([result]), figures].filter((table) => table.length > 1);
  console.log(tables.map(padded).join('\n\n'));
  for (const skipped of result.skipped ?? []) console.log(`\nSkipped: ${skipped}.`);
}

async function showPublished(rows: readonly Row[]): Promise<void> {
  for (const result of await readPublished()) {
    if (!rows.some(({ name }) => name === result.name)) continue;
    printHeading(result);
    printFigures(result);
    console.log(`\nMeasured on ${result.machine}.`);
  }
}

async function checkTargets(rows: readonly Row[], publishing: boolean): Promise<void> {
  const results: Result[] = [];
  const stores = new Stores();
  try {
    for (const row of rows) {
      printHeading(row);
      if (row.unavailable) {
        console.log(`Skipped: ${row.unavailable}.`);
        continue;
      }
      const begun = now();
      const result = await resultOf(row, stores, samples);
      printFigures(result);
      console.log(`\nThe row took ${duration(now() - begun)}.`);
      results.push(result);
      await writeFile(LATEST, toJson(results));
      if (publishing) await publish([result]);
    }
  } finally {
    await stores.close();
  }
  const missed = results.filter(({ figures }) => !figures.every(isMet)).map(({ name }) => name);
  console.log(`\n${missed.length > 0 ? `Targets missed in: ${missed.join(', ')}` : 'No target was missed'}.`);
  console.log(`Every sample is in ${LATEST}.`);
  if (missed.length > 0) process.exitCode = 1;
}

async function checkBaseline(rows: readonly Row[], folder: string): Promise<void> {
  const rounds = countOf('rounds', values.rounds, 2);
  // npm runs this in bench/, and names the folder in which the command was typed.
  const baseline = await loadBench(resolve(process.env.INIT_CWD ?? '.', folder)).catch(refuse);
  const comparisons = await compareWith(baseline, rows, { rounds, samples });
  const worse = comparisons.filter(isWorse);
  console.log(
    `\n${worse.length} of ${comparisons.length} costs are more than ${TOLERANCE_PERCENT}% above the baseline's.`,
  );
  if (worse.length === 0) return;
  console.log(`\n${padded(comparisonTable(worse))}`);
  process.exitCode = 1;
}

const { values, positionals } = readArguments();
const unknown = positionals.filter((name) => !ROWS.some((row) => row.name === name));
if (unknown.length > 0) refuse(`Not a row: ${unknown.join(', ')}`);
if (values.baseline && values.publish) refuse('A comparison with a baseline cannot be published.');
if (values.samples && values.publish) refuse('A run with fewer samples cannot be published.');
if (values.rounds && !values.baseline) refuse('--rounds goes with --baseline.');
const samples = countOf('samples', values.samples, Number.POSITIVE_INFINITY);

const chosen = ROWS.filter(({ name }) => positionals.length === 0 || positionals.includes(name));
if (values.help) console.log(USAGE);
else if (values.show) await showPublished(chosen);
else if (values.baseline) await checkBaseline(chosen, values.baseline);
else await checkTargets(chosen, values.publish ?? false);
