import { createReadStream } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { messageOf } from '../../base/errors.js';
import type { ConversationInfo, OpenCall } from '../../index.js';
import type { RuntimeApi } from '../../interface/api.js';
import type { Filter } from '../../store/store.js';
import { attachIfRunning, withConnection } from '../detached/attach.js';
import { HostFiles } from '../detached/host-files.js';
import { isListening } from '../detached/host-socket.js';
import { needsProcess } from '../detached/idleness.js';
import { rootHostFiles } from '../detached/store-queries.js';
import type { OriginFlags, StoreFlags } from '../host/flags.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { table } from '../output/table.js';
import { note, oneLine, plain, print, safeJson } from '../output/terminal.js';

interface ListFlags extends StoreFlags, Filter {
  readonly limit?: number;
  readonly json?: boolean;
}

const HEADINGS = ['ID', 'STATE', 'BOXES', 'CHANGED (UTC)', 'AGENT', 'TITLE'];

export function list({ data, store, json, ...filter }: ListFlags): Promise<void> {
  return withRuntime({ data, store }, async (runtime) => {
    const found = await runtime.list(filter);
    if (json) for (const info of found) await print(`${safeJson(JSON.stringify(info))}\n`);
    else if (found.length > 0) await print(table([HEADINGS, ...(await rowsOf(found, { data, store }))]));
    else if (Object.keys(filter).length > 0) note('No conversation matches.');
    else note('There are no conversations yet. Start one with: meanwhile run "Hello"');
  });
}

async function rowsOf(found: readonly ConversationInfo[], flags: StoreFlags): Promise<string[][]> {
  const rows: string[][] = [];
  for (const info of found) {
    const host = info.status.state === 'quiet' ? undefined : new HostFiles(flags, info.id).read()?.host;
    // A host that was killed also leaves its deadlines with no process to fire them.
    const isDue = info.status.calls.some(needsProcess);
    const hostIsDead = isDue && host !== undefined && !(await isListening(host.socket));
    rows.push(rowOf({ ...info, paused: info.paused || hostIsDead }));
  }
  return rows;
}

function rowOf(info: ConversationInfo): string[] {
  const { id, boxCount, updatedAt, agent, title } = info;
  const changed = new Date(updatedAt).toISOString().slice(0, 16).replace('T', ' ');
  return [plain(id), stateText(info), `${boxCount}`, changed, plain(agent), oneLine(title, 40)];
}

function stateText({ status, paused }: ConversationInfo): string {
  const names = (calls: readonly OpenCall[]) => oneLine([...new Set(calls.map(({ name }) => name))].join(', '), 30);
  const undecided = status.calls.filter(({ approval }) => approval);
  const asking = status.calls.filter(({ question }) => question);
  const others = status.calls.filter(({ approval, question }) => !approval && !question);
  const parts = [
    status.stall ? `stalled (${status.stall.code})` : paused && 'paused',
    !status.stall && !paused && others.length > 0 && `${status.state} (${names(others)})`,
    undecided.length > 0 && `needs approval (${names(undecided)})`,
    asking.length > 0 && `needs an answer (${names(asking)})`,
  ];
  return parts.filter(Boolean).join(', ') || status.state;
}

export function exportHistory(id: string, { full, ...flags }: StoreFlags & { readonly full?: boolean }): Promise<void> {
  const work = async (runtime: RuntimeApi) => {
    for await (const line of runtime.export(id, { full })) await print(safeJson(line));
  };
  // An export starts no work, so damage is all that it can warn of.
  const warn = (fields: { conversation?: unknown }) =>
    note(`${plain(String(fields.conversation))} is damaged. The export has all that is whole, and can be imported.`);
  return withRuntime(flags, work, { logger: { info() {}, warn } });
}

export async function importHistory(
  id: string,
  file: string | undefined,
  flags: StoreFlags & OriginFlags,
): Promise<void> {
  const { data, store, ...origin } = flags;
  if (file === undefined && process.stdin.isTTY) throw usageError('Name the file to import, or pipe it in.');
  await withRuntime({ data, store }, async (runtime, interrupted) => {
    const { boxCount } = await runtime.import(id, chunksOf(file, interrupted), origin);
    note(`Imported ${boxCount} boxes as ${id}.`);
  });
}

async function* chunksOf(file: string | undefined, signal: AbortSignal): AsyncGenerator<Buffer> {
  const input = file === undefined || file === '-' ? process.stdin : createReadStream(file);
  try {
    yield* addAbortSignal(signal, input);
  } catch (cause) {
    throw usageError(`${file ?? 'The input'} cannot be read: ${messageOf(cause)}`, cause);
  }
  if (!input.readableDidRead) throw usageError(`${file ?? 'The input'} is empty. Check that the export succeeded.`);
}

export function fork(id: string, newId: string, flags: StoreFlags & { readonly at?: number }): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const { boxCount } = await runtime.fork(id, newId, { at: flags.at });
    note(`Forked ${id} as ${newId}, with ${boxCount} boxes.`);
  });
}

export async function erase(id: string, flags: StoreFlags): Promise<void> {
  const host = await attachIfRunning(await rootHostFiles(flags, id));
  const work = async (runtime: RuntimeApi) => {
    await runtime.delete(id);
    new HostFiles(flags, id).forget();
    note(`Deleted ${id}.`);
  };
  await (host ? withConnection(host, work) : withRuntime(flags, work));
}
