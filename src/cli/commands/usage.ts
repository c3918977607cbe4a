import type { Usage, UsageOptions } from '../../index.js';
import { daysOfMonth, USAGE_COLUMNS } from '../../view/usage.js';
import { readStore } from '../detached/store-queries.js';
import type { StoreFlags } from '../host/flags.js';
import { usageError } from '../output/report.js';
import { table } from '../output/table.js';
import { oneLine, print, safeJson } from '../output/terminal.js';

interface UsageFlags extends StoreFlags, UsageOptions {
  readonly month?: string;
  readonly json?: boolean;
}

export async function usage({ data, store, month, json, ...options }: UsageFlags): Promise<void> {
  const days = month === undefined ? {} : daysOfMonth(month);
  if (!days) throw usageError('Give --month as a year and a month, such as 2031-05.');
  const report = await readStore({ data, store }, (runtime) => runtime.usage({ ...options, ...days }));
  if (json) return print(`${safeJson(JSON.stringify(report))}\n`);
  const rowOf = (name: string, counts: Usage) => [name, ...USAGE_COLUMNS.map(([field]) => `${counts[field] ?? 0}`)];
  const headings = ['Model', ...USAGE_COLUMNS.map(([, name]) => name)].map((name) => name.toUpperCase());
  const models = Object.entries(report.byModel).map(([model, counts]) => rowOf(oneLine(model), counts));
  await print(table([headings, ...models, rowOf('Total', report)]));
}
