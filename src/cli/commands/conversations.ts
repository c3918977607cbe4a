import { createReadStream } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { messageOf } from '../../base/errors.js';
import type { ConversationInfo } from '../../index.js';
import type { StoreFlags } from '../host/flags.js';
import { withRuntime } from '../host/with-runtime.js';
import { usageError } from '../output/report.js';
import { note, oneLine, plain, print, safeJson } from '../output/terminal.js';

export function list(flags: StoreFlags & { readonly json?: boolean }): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    const found = await runtime.list();
    if (flags.json) for (const info of found) await print(`${safeJson(JSON.stringify(info))}\n`);
    else if (found.length === 0) note('There are no conversations yet. Start one with: meanwhile run "Hello"');
    else await print(table([['ID', 'STATE', 'BOXES', 'CHANGED (UTC)', 'TITLE'], ...found.map(rowOf)]));
  });
}

function rowOf({ id, status, paused, boxCount, updatedAt, title }: ConversationInfo): string[] {
  const state = status.stall ? `stalled (${status.stall.code})` : paused ? 'paused' : status.state;
  const changed = new Date(updatedAt).toISOString().slice(0, 16).replace('T', ' ');
  return [plain(id), state, `${boxCount}`, changed, oneLine(title, 40)];
}

function table(rows: readonly string[][]): string {
  const widths = rows[0]?.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths?.[column] ?? 0)).join('  ');
  return rows.map((row) => `${line(row).trimEnd()}\n`).join('');
}

export function exportHistory(id: string, flags: StoreFlags): Promise<void> {
  return withRuntime(flags, async (runtime) => {
    for await (const line of runtime.export(id)) await print(safeJson(line));
  });
}

export async function importHistory(id: string, file: string | undefined, flags: StoreFlags): Promise<void> {
  if (file === undefined && process.stdin.isTTY) throw usageError('Name the file to import, or pipe it in.');
  await withRuntime(flags, async (runtime, interrupted) => {
    const { boxCount } = await runtime.import(id, chunksOf(file, interrupted));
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
