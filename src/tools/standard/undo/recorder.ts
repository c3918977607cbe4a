// Keeps the versions of files, and decides whose change each is.
import type { BigIntStats } from 'node:fs';
import type { Snapshots } from './database.js';
import { hiddenFrom } from './owner-access.js';
import {
  ABSENT,
  latestOf,
  MAX_FILE_BYTES,
  modeOf,
  notKept,
  stampOf,
  type Version,
  versionOf,
  whyNotKept,
} from './versions.js';
import { Disk } from './workspace-disk.js';

/**
 * How a change was made: by a file `tool`, during a `brief` command, during a `long` one, or while brief commands of two
 * conversations ran, so that it is `contested`. A command counts as long until it has ended.
 */
export type Source = 'tool' | 'brief' | 'long' | 'contested';

export interface Change {
  readonly seq: number;
  readonly box: number;
  readonly path: string;
  readonly before: Version;
  readonly after: Version;
  /** It was made after this time. */
  readonly since: number;
  readonly source: Source;
}

export function isCertain({ source }: Change): boolean {
  return source === 'tool' || source === 'brief';
}

export interface Run {
  readonly id: string;
  readonly owner: string;
  readonly box: number;
  readonly path: string | null;
  readonly pid: number;
  readonly startedAt: number;
  readonly briefUntil: number;
}

/** A file as it was last seen. */
export interface Seen {
  readonly version: Version;
  readonly stamp: string;
  readonly bytes: number;
  /** Whether it was old enough then that any later write changes the stamp. */
  readonly settled: number;
}

// A registered symbol, since the command and a user's module may each have loaded a copy of this package.
const OWN_RUNS = Symbol.for('meanwhile.undo-runs');
const shared = globalThis as { [OWN_RUNS]?: Set<string> };
shared[OWN_RUNS] ??= new Set();

/** The runs that this process has begun and not ended. */
export const ownRuns = shared[OWN_RUNS];

/** For one transaction. */
export class Recorder {
  readonly disk: Disk;
  /** Oldest first. */
  readonly runs: readonly Run[];
  readonly #snapshots: Snapshots;
  readonly #lastSnapshotAt: number;
  readonly #hiddenFrom = new Map<string, (path: string) => boolean>();

  constructor(snapshots: Snapshots) {
    this.#snapshots = snapshots;
    this.#lastSnapshotAt = Number(snapshots.setting('takenAt'));
    this.disk = new Disk(snapshots.root);
    this.runs = snapshots.all('SELECT * FROM runs ORDER BY rowid');
  }

  seen(path: string): Seen | undefined {
    return this.#snapshots.get('SELECT version, stamp, bytes, settled FROM files WHERE path = ?', path);
  }

  /** Copies a file, unless there is a reason not to. */
  keep(path: string, stats: BigIntStats, refusal?: 'room' | 'time'): Seen {
    const stamp = stampOf(stats);
    const settled = Number(latestOf(stats.ctimeNs) < Date.now());
    const reason = stats.size > MAX_FILE_BYTES ? 'large' : refusal;
    if (reason) return { version: notKept(reason, stamp), stamp, bytes: 0, settled };
    let data: Buffer;
    try {
      data = this.disk.read(path, stats);
    } catch {
      return { version: notKept('unreadable', stamp), stamp, bytes: 0, settled: 0 };
    }
    const version = versionOf(Number(stats.mode), data);
    this.#snapshots.run('INSERT OR IGNORE INTO contents VALUES (?, ?)', version, data);
    return { version, stamp, bytes: data.length, settled };
  }

  /** Looks at one file now. If it differs from `old`, `attribute` says whether that is a change of the open runs. */
  look(path: string, old: Seen | undefined, attribute: boolean): void {
    const stats = this.disk.stat(path);
    this.update(path, old, stats && this.keep(path, stats), attribute ? (old?.version ?? ABSENT) : undefined);
  }

  /** Stores how a file is now. With `before`, a difference from that is recorded as a change of the open runs. */
  update(path: string, old: Seen | undefined, now: Seen | undefined, before?: Version): void {
    const snapshots = this.#snapshots;
    const after = now?.version ?? ABSENT;
    if (old && whyNotKept(old.version) && old.stamp === now?.stamp) {
      // It is the same file, which has been copied at last.
      snapshots.run('UPDATE changes SET after = ? WHERE after = ?', after, old.version);
    } else if (before !== undefined && before !== after) {
      // A version that could not be copied this time is still the old one if the stamp says so.
      if (old && old.stamp === now?.stamp && whyNotKept(after)) return;
      this.#record(path, before, after);
    }
    if (old) snapshots.run('DELETE FROM files WHERE path = ?', path);
    if (now)
      snapshots.run(
        'INSERT INTO files VALUES (?, ?, ?, ?, ?, 0)',
        path,
        now.version,
        now.stamp,
        now.bytes,
        now.settled,
      );
    if (old && old.version !== after) release(snapshots, old.version);
  }

  /** After a snapshot, which has recorded what the runs of dead processes did. */
  closeDeadRuns(): void {
    for (const run of this.runs) if (!isAlive(run)) this.#snapshots.run('DELETE FROM runs WHERE id = ?', run.id);
  }

  #record(path: string, before: Version, after: Version): void {
    const add = ({ owner, box, startedAt }: Run, source: Source) =>
      addChange(this.#snapshots, owner, { box, path, before, after, since: startedAt, source });
    const write = this.runs.findLast((run) => run.path === path);
    if (write) {
      add(write, isAlive(write) ? 'tool' : 'long');
      return;
    }
    const commands = this.runs.filter((run) => run.path === null && !this.#isHidden(path, run.owner));
    const brief = commands.filter(({ briefUntil }) => briefUntil > this.#lastSnapshotAt);
    const isContested = brief.some(({ owner }) => owner !== brief[0]?.owner);
    const newest = new Map(commands.map((run) => [run.owner, run]));
    for (const run of newest.values()) add(run, isContested ? 'contested' : 'long');
  }

  /** A conversation gets no change to a file that is hidden from it. */
  #isHidden(path: string, owner: string): boolean {
    const isHidden = this.#hiddenFrom.get(owner) ?? hiddenFrom(this.#snapshots, owner);
    this.#hiddenFrom.set(owner, isHidden);
    return isHidden(path);
  }
}

export function addChange(snapshots: Snapshots, owner: string, change: Omit<Change, 'seq'>): void {
  const { box, path, before, after, since, source } = change;
  snapshots.run(
    'INSERT INTO changes (owner, box, path, before, after, since, source) VALUES (?, ?, ?, ?, ?, ?, ?)',
    ...[owner, box, path, before, after, since, source],
  );
}

/** The contents of a version, if they are kept and whole. */
export function contentsOf(snapshots: Snapshots, version: Version): Buffer | undefined {
  const data = snapshots.get<{ data: Buffer }>('SELECT data FROM contents WHERE version = ?', version)?.data;
  return data && versionOf(modeOf(version), data) === version ? data : undefined;
}

/** Deletes the contents of a version unless something still refers to it. */
export function release(snapshots: Snapshots, version: Version): void {
  snapshots.run(
    `DELETE FROM contents WHERE version = ?
      AND NOT EXISTS (SELECT 1 FROM files WHERE files.version = contents.version)
      AND NOT EXISTS (SELECT 1 FROM changes WHERE before = contents.version)
      AND NOT EXISTS (SELECT 1 FROM changes WHERE after = contents.version)`,
    version,
  );
}

/** Drops the oldest earlier versions until all contents take no more than `bytes`. */
export function makeRoom(snapshots: Snapshots, bytes: number): void {
  while (snapshots.totals().allBytes > bytes) {
    const oldest = snapshots.get<Change>(
      'SELECT * FROM changes WHERE seq > ? ORDER BY seq LIMIT 1',
      Number(snapshots.setting('expiredThrough')),
    );
    if (!oldest) return;
    const { seq, before, after } = oldest;
    const expired = (version: Version) => version && notKept('expired');
    snapshots.run('UPDATE changes SET before = ?, after = ? WHERE seq = ?', expired(before), expired(after), seq);
    snapshots.set('expiredThrough', seq);
    for (const version of [before, after]) release(snapshots, version);
  }
}

export function isAlive({ id, pid }: Run): boolean {
  if (pid === process.pid) return ownRuns.has(id);
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}
