import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { RescuedSchedules } from '../../runtime/schedules/rescue.js';
import { type Damaged, inspect } from '../../runtime/transfer/inspect.js';
import { rescue } from '../../runtime/transfer/rescue.js';
import { dataFolder } from '../../store/data-folder.js';
import { openStore } from '../../store/setting.js';
import { databasePath } from '../../store/sqlite/file.js';
import { SqliteStore } from '../../store/sqlite/store.js';
import type { Store } from '../../store/store.js';
import type { StoreFlags } from '../host/flags.js';
import { storeOf } from '../host/store.js';
import { usageError } from '../output/report.js';
import { plain, print, shellWord } from '../output/terminal.js';

const listOf = (ids: readonly string[]) => ids.map(shellWord).join(' ');

/** Returns what it found, or throws what is wrong together with its remedy. */
export async function checkStore(flags: StoreFlags): Promise<string> {
  const { store, where } = await storeAt(flags);
  const { conversations, stalled, damaged, storeDamage } = await inspect(store).finally(() => store.close());
  const found = `${where}, conversations: ${conversations}`;
  const problems = damaged.map(({ id, problem }) => `  ${shellWord(id)}: ${problem}`);
  if (storeDamage) throw new Error([storeDamage.message, ...problems].join('\n'));
  if (damaged.length > 0)
    throw new Error([`${found}, damaged: ${damaged.length}`, ...problems, ...remedyFor(damaged, flags)].join('\n'));
  return `${found}${stalled ? `, stalled: ${stalled} (see \`meanwhile list\`)` : ''}`;
}

/** Copies all that can be read into a new data folder. */
export async function salvageStore(folder: string, flags: StoreFlags): Promise<void> {
  if (existsSync(databasePath(folder))) throw usageError(`${folder} has a store already. Name a new folder.`);
  const { store } = await storeAt(flags);
  const target = await SqliteStore.open(folder);
  const { schedules, copied, inPart, lostUsage, lost } = await rescue(store, target).finally(() =>
    Promise.all([store.close(), target.close()]),
  );
  const lines = [
    `Conversations copied to ${folder}: ${copied}. Their open calls were closed. Use it with --data or MEANWHILE_DATA.`,
    ...(inPart.length > 0 ? [`Copied without their damaged parts: ${listOf(inPart)}`] : []),
    ...(lostUsage ? ['Damaged entries of the usage ledger were left out, so its sums are too low.'] : []),
    ...(lost.length > 0 ? [`Could not be read at all: ${listOf(lost)}`] : []),
    ...(schedules ? linesOf(schedules) : []),
  ];
  await print(`${plain(lines.join('\n'))}\n`);
}

function linesOf({ copied, lost, cutShort }: RescuedSchedules): string[] {
  return [
    `Schedules copied: ${copied}. They are held until you run \`meanwhile release-schedules\` there.`,
    ...(lost.length > 0 ? [`Schedules that must be set again: ${listOf(lost)}`] : []),
    ...(cutShort ? ['Further schedules could not be read at all.'] : []),
  ];
}

/** A child is mended together with its root, since a child that is imported by itself has no parent. */
function remedyFor(damaged: readonly Damaged[], { data, store }: StoreFlags): string[] {
  // A store's URL can hold a password, so it is not printed.
  const where = store === undefined ? (data === undefined ? '' : ` --data ${shellWord(data)}`) : ' --store "$URL"';
  let number = 0;
  const commands = [...new Set(damaged.map(({ root }) => root))].map((root) => {
    const id = `${root.startsWith('-') ? '-- ' : ''}${shellWord(root)}`;
    // Between the delete and the import the file is the only copy, so neither a repeat of this line nor a later one may empty it.
    do number += 1;
    while (existsSync(`salvaged-${number}.jsonl`));
    const file = `salvaged-${number}.jsonl`;
    const save = `meanwhile export${where} ${id} > ${file}.partial && mv ${file}.partial ${file}`;
    return `  ${save} && meanwhile delete${where} ${id} && meanwhile import${where} ${id} ${file}`;
  });
  const needs = store === undefined ? '' : ", with the store's URL in $URL";
  return [
    `Run the lines below${needs}. Each keeps all that is whole under the same ID, and closes the open calls.`,
    ...commands,
    'Where the settings are damaged, add --context and --title to the import, and set any budget again. The delete removes its schedules too.',
  ];
}

async function storeAt(flags: StoreFlags): Promise<{ store: Store; where: string }> {
  const setting = await storeOf(flags);
  const where = setting ? 'PostgreSQL' : writableFolder(flags.data);
  return { store: await (setting ? openStore(setting) : SqliteStore.open(where)), where };
}

function writableFolder(data: string | undefined): string {
  const folder = resolve(dataFolder(data));
  let nearest = folder;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(`${nearest}/.`, constants.W_OK);
  } catch {
    throw new Error(`${nearest} is not a folder that you can write. Choose another with --data or MEANWHILE_DATA.`);
  }
  return folder;
}
