import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { ROWS } from '../rows/index.js';
import { chart } from './chart.js';
import type { Result } from './results.js';
import { compact, publishedTable, tasksTable } from './tables.js';

const ROOT = new URL('../../../', import.meta.url);
const RESULTS = new URL('bench/results.json', ROOT);
const PAGE = new URL('docs/performance.md', ROOT);
const CHART = new URL('docs/performance.svg', ROOT);

export function toJson(results: readonly Result[]): string {
  return JSON.stringify(results, (_, value) => (typeof value === 'number' ? Number(value.toPrecision(7)) : value));
}

export async function readPublished(): Promise<Result[]> {
  return existsSync(RESULTS) ? (JSON.parse(await readFile(RESULTS, 'utf8')) as Result[]) : [];
}

/** Puts these rows in place of their published ones, and makes the page's tables and chart anew. */
export async function publish(fresh: readonly Result[]): Promise<void> {
  const old = await readPublished();
  const json = toJson(ROWS.flatMap((row) => [...fresh, ...old].find(({ name }) => name === row.name) ?? []));
  const results = JSON.parse(json) as Result[];
  await writeFile(RESULTS, json);

  const machines = [...new Set(results.map(({ machine }) => machine))].join('; and on ');
  const absent = ROWS.filter((row) => !results.some(({ name }) => name === row.name)).map(({ name }) => `\`${name}\``);
  const skipped = [...new Set(results.flatMap((result) => result.skipped ?? []))].map((what) => ` Skipped: ${what}.`);
  const parts: Record<string, string> = {
    machine: `Measured on ${machines}.${absent.length > 0 ? ` Not measured: ${absent.join(', ')}.` : ''}${skipped.join('')}`,
    scripts: compact(tasksTable(results.filter(({ table }) => table === 'scripts'))),
    tasks: compact(tasksTable(results.filter(({ table }) => table === 'tasks'))),
    targets: compact(
      publishedTable(
        results.filter(({ table }) => table !== 'stores'),
        false,
      ),
    ),
    stores: compact(
      publishedTable(
        results.filter(({ table }) => table === 'stores'),
        true,
      ),
    ),
  };
  const generated = /(<!-- bench:(\w+) -->\n).*?(<!-- \/bench -->)/gs;
  const page = await readFile(PAGE, 'utf8');
  for (const name of Object.keys(parts).filter((part) => !page.includes(`<!-- bench:${part} -->`))) {
    console.log(`docs/performance.md has no <!-- bench:${name} --> section, so that table was left out.`);
  }
  await writeFile(
    PAGE,
    page.replace(generated, (_, start, name, end) => `${start}${parts[name]}\n${end}`),
  );
  await writeFile(CHART, chart(results));
  execSync('npx --no biome format --write bench/results.json docs/performance.svg', { cwd: ROOT });
}
