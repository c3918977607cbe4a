import { MeanwhileError } from '../../base/errors.js';
import type { RuntimeApi, ScheduleInfo, ScheduleListOptions, ScheduleOptions } from '../../index.js';
import { lastText, nextText, timingText } from '../../interface/schedule-text.js';
import { restartHostOf } from '../detached/scheduled.js';
import { readStore } from '../detached/store-queries.js';
import type { AgentFlags, StoreFlags } from '../host/flags.js';
import { pipedText } from '../host/input.js';
import { isMadeOfFlags, loadModules, pickAgent } from '../host/modules.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { table } from '../output/table.js';
import { count, note, oneLine, plain, print, safeJson } from '../output/terminal.js';

type ScheduleFlags = StoreFlags & Pick<AgentFlags, 'tools'> & Omit<ScheduleOptions, 'message'>;
type ListFlags = StoreFlags & ScheduleListOptions & { readonly json?: boolean };

/** A process that fires a schedule is never this late, unless very many are due together. */
const OVERDUE_MS = 60_000;
const HEADINGS = ['ID', 'WHEN', 'NEXT', 'LAST', 'SENDS TO', 'MESSAGE'];

export async function schedule(id: string, text: string | undefined, flags: ScheduleFlags): Promise<void> {
  const { data, store, tools, ...options } = flags;
  if ((options.cron === undefined) === (options.at === undefined)) throw usageError('Give either --cron or --at.');
  const message = text ?? (await pipedText());
  const modules = await loadModules(tools);
  let made: ScheduleInfo | undefined;
  const work = async (runtime: RuntimeApi) => {
    made = await runtime.schedule(id, { ...options, message });
  };
  // As in a server, so that both have the same first agent.
  const withDefault = isMadeOfFlags(modules, pickAgent(modules, options.agent));
  await withRuntime({ data, store }, work, { modules, withDefault });
  if (!made) return;
  note(`Scheduled ${id}: ${timingText(made)}. Next: ${nextText(made)}.`);
  if (made.conversation !== undefined && (await restartHostOf(made.conversation, { data, store })))
    return note("The conversation's host fires it, and stays in the background for that.");
  note(`It fires while \`meanwhile serve\`, or a program that has called resumeAll, runs the agent ${made.agent}.`);
}

export async function listSchedules({ data, store, json, ...filter }: ListFlags): Promise<void> {
  const found = await readStore({ data, store }, (runtime) => runtime.schedules(filter));
  if (json) for (const each of found) await print(`${safeJson(JSON.stringify(each))}\n`);
  else if (found.length === 0)
    note(Object.keys(filter).length > 0 ? 'No schedule matches.' : 'There are no schedules.');
  else await print(table([HEADINGS, ...found.map(rowOf)]));
  const overdue = found.filter(({ next = Infinity }) => next < Date.now() - OVERDUE_MS);
  if (overdue.length > 0 && !json)
    note(
      `No process is firing ${count(overdue.length, 'overdue schedule')}. Start \`meanwhile serve\`, or continue the chat.`,
    );
  if (found.some(({ held }) => held === 'restored') && !json)
    note('Some are held after a restore. To let them fire again: meanwhile release-schedules');
}

function rowOf(info: ScheduleInfo): string[] {
  const target = info.conversation ?? `new (${info.agent})`;
  return [info.id, timingText(info), nextText(info), lastText(info), target, info.message].map((cell, column) =>
    column === HEADINGS.length - 1 ? oneLine(cell, 40) : plain(cell.replace(/\s+/g, ' ')),
  );
}

export async function unschedule(id: string, flags: StoreFlags): Promise<void> {
  if (!(await readStore(flags, (runtime) => runtime.unschedule(id))))
    throw new MeanwhileError('not_found', `There is no schedule ${JSON.stringify(id)}.`);
  note(`Removed ${id}.`);
}

export function releaseSchedules(ids: readonly string[], flags: StoreFlags): Promise<void> {
  return readStore(flags, async (runtime) => {
    const held = (await runtime.schedules()).flatMap(({ id, held }) => (held === 'restored' ? id : []));
    const other = ids.find((id) => !held.includes(id));
    if (other !== undefined)
      throw new MeanwhileError(
        'not_found',
        `There is no schedule ${JSON.stringify(other)} that is held after a restore.`,
      );
    let released = 0;
    for (const id of ids.length > 0 ? ids : held) released += Number(await runtime.releaseSchedule(id));
    note(`Released ${count(released, 'schedule')}. A time that had passed was skipped, as it may have fired before.`);
  });
}
