// The record by which any command finds a conversation's host.
import { createHash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { dataFolder } from '../../store/data-folder.js';
import type { StoreFlags } from '../host/flags.js';
import { storeUrl } from '../host/store.js';
import type { HostFlags } from './protocol.js';

/** What is kept of a conversation's last host. It holds nothing of the environment, and not the store's URL. */
export interface HostRecord {
  /** Absent once the host has finished its work. Every version must keep these three fields. */
  readonly host?: { readonly version: string; readonly pid: number; readonly socket: string };
  /** The conversation's, which tells it from a later one with the same ID. */
  readonly createdAt: number;
  readonly cwd: string;
  readonly flags: HostFlags;
}

/** It is in the data folder, where the standard tools cannot write, because a record names code that a host will run. */
export function hostsFolder({ data }: StoreFlags): string {
  return resolve(dataFolder(data), 'hosts');
}

/** A short file name for a conversation of the store that the flags name. */
function fileNameOf(flags: StoreFlags, id: string): string {
  // The password is left out, so that the name says nothing of it and stays the same when it changes.
  const database = storeUrl(flags)?.replace(/(?<=\/\/).*@|[?&]password=[^&]*/g, '');
  return createHash('sha256')
    .update(JSON.stringify([database, id]))
    .digest('hex')
    .slice(0, 20);
}

/** A record that cannot be read counts as none, and the next host replaces it. */
export function readRecord(path: string): HostRecord | undefined {
  try {
    return JSON.parse(readFileSync(path, 'utf8')) ?? undefined;
  } catch {
    return undefined;
  }
}

/** The files of one conversation's host. */
export class HostFiles {
  readonly id: string;
  readonly #stem: string;

  constructor(flags: StoreFlags, id: string) {
    this.id = id;
    this.#stem = join(hostsFolder(flags), fileNameOf(flags, id));
  }

  path(ending: 'json' | 'lock'): string {
    return `${this.#stem}.${ending}`;
  }

  read(): HostRecord | undefined {
    return readRecord(this.path('json'));
  }

  forget(): void {
    rmSync(this.path('json'), { force: true });
  }
}
