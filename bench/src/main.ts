import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { now } from './measure.js';
import { isMet } from './report/outcome.js';
import { publish, toJson } from './report/publish.js';
import { type Result, resultOf } from './report/results.js';
import { duration, mediansTable, padded, storesTable, targetsTable } from './report/tables.js';
import { ROWS } from './rows/index.js';
import { Stores } from './scale/stores.js';

const USAGE = `Usage: npm run bench -- [--publish] [row...]

  --publish        write the results to bench/results.json and docs/performance.md

The exit code is 1 if a target is missed.

Rows (default: all):
${ROWS.map(({ name, title }) => `  ${name.padEnd(16)} ${title}`).join('\n')}`;

const LATEST = fileURLToPath(new URL('../.scratch/latest.json', import.meta.url));

const { values, positionals } = parseArgs({ strict: false });
const unknown = [
  ...Object.keys(values).flatMap((flag) => (flag === 'publish' || flag === 'help' ? [] : `--${flag}`)),
  ...positionals.filter((name) => !ROWS.some((row) => row.name === name)),
];
if (unknown.length > 0) {
  console.error(`Not a row or an option: ${unknown.join(', ')}\n\n${USAGE}`);
  process.exit(2);
}
if (values.help) {
  console.log(USAGE);
  process.exit();
}

const results: Result[] = [];
const stores = new Stores();
try {
  for (const row of ROWS.filter(({ name }) => positionals.length === 0 || positionals.includes(name))) {
    console.log(`\n## ${row.title}\n`);
    if (row.unavailable) {
      console.log(`Skipped: ${row.unavailable}.`);
      continue;
    }
    const begun = now();
    const result = await resultOf(row, stores);
    const figures = row.table === 'stores' ? storesTable([result]) : targetsTable([result]);
    console.log([mediansTable([result]), figures].map(padded).join('\n\n'));
    console.log(`\nThe row took ${duration(now() - begun)}.`);
    results.push(result);
    await writeFile(LATEST, toJson(results));
    if (values.publish) await publish([result]);
  }
} finally {
  await stores.close();
}
const missed = results.filter(({ figures }) => !figures.every(isMet)).map(({ name }) => name);
console.log(`\n${missed.length > 0 ? `Targets missed in: ${missed.join(', ')}` : 'No target was missed'}.`);
console.log(`Every sample is in ${LATEST}.`);
if (missed.length > 0) process.exitCode = 1;
