import { createReadStream } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { messageOf } from '../../base/errors.js';
import type { ConversationInfo } from '../../index.js';
import type { Filter } from '../../store/store.js';
import type { OriginFlags, StoreFlags } from '../host/flags.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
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
    else if (found.length > 0) await print(table([HEADINGS, ...found.map(rowOf)]));
    else if (Object.keys(filter).length > 0) note('No conversation matches.');
    else note('There are no conversations yet. Start one with: meanwhile run "Hello"');
  });
}

function rowOf(info: ConversationInfo): string[] {
  const { id, boxCount, updatedAt, agent, title } = info;
  const changed = new Date(updatedAt).toISOString().slice(0, 16).replace('T', ' ');
  return [plain(id), stateText(info), `${boxCount}`, changed, plain(agent), oneLine(title, 40)];
}

function stateText({ status, paused }: ConversationInfo): string {
  const undecided = new Set(status.calls.filter(({ approval }) => approval).map(({ name }) => name));
  const parts = [
    status.stall ? `stalled (${status.stall.code})` : paused && 'paused',
    undecided.size > 0 && `needs approval (${oneLine([...undecided].join(', '), 30)})`,
  ];
  return parts.filter(Boolean).join(', ') || status.state;
}

function table(rows: readonly string[][]): string {
  const widths = rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths?.[column] ?? 0)).join('  ');
  return rows.map((row) => `${line(row).trimEnd()}\n`).join('');
}

export function exportHistory(id: string, { full, ...flags }: StoreFlags & { readonly full?: boolean }): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    for await (const line of runtime.export(id, { full })) await print(safeJson(line));
  });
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

export function erase(id: string, flags: StoreFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    await runtime.delete(id);
    note(`Deleted ${id}.`);
  });
}
