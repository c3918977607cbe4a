// Finds the files that a snapshot must look at, so that its cost in this process follows the changes and not the workspace.

import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { statOf } from '../access/paths.js';
import { TEMPORARY } from '../disk.js';
import type { Snapshots } from './database.js';
import { type Git, TooLarge } from './git.js';
import { gitIndex } from './git-index.js';
import type { Bounds } from './limits.js';
import { pauses } from './pauses.js';
import type { Seen } from './recorder.js';
import { latestOf, readStamp, whyNotKept } from './versions.js';

/** Up to this many files, looking at each is quicker than a second git process, or than writing the index again. */
const LOOKED_AT = 500;
/** Git compares times in whole seconds, so it would miss a change in the same second as the one before. */
const INDEXED_AFTER_MS = 1_000;
const PAGE = 1_000;

type Row = Omit<Seen, 'bytes'> & { readonly path: string };

export class Listing {
  readonly #snapshots: Snapshots;
  readonly #git: Git;
  readonly #folder: string;

  constructor(snapshots: Snapshots, git: Git) {
    this.#snapshots = snapshots;
    this.#git = git;
    this.#folder = join(snapshots.folder, 'indexes');
  }

  /**
   * `paths` has every file that is not ignored and may have changed, come or gone. `tracked` are those that no rule would
   * have let in. Nothing below the real paths `hidden` is searched.
   */
  async list(hidden: readonly string[], bounds: Bounds): Promise<{ paths: Set<string>; tracked: Set<string> }> {
    const snapshots = this.#snapshots;
    const git = this.#git;
    const rules = JSON.stringify([git.rulesStamp, hidden]);
    if (snapshots.setting('listedUnder') !== rules || !statOf(this.#index())?.isFile()) await this.startOver();
    snapshots.set('listedUnder', rules);

    const { trackedStamp } = git;
    const isIndexed = snapshots.setting('indexed') !== '';
    const [others, changed, tracked] = await Promise.all([
      git.others(this.#index(), hidden, bounds.listMs),
      isIndexed ? git.changed(this.#index(), bounds.listMs) : [],
      snapshots.setting('tracked') === trackedStamp ? [] : git.trackedButIgnored(),
    ]);
    const nested = others.filter((path) => path.endsWith('/'));
    const known = this.#nested();
    if (nested.some((path) => !known.includes(path))) {
      snapshots.set('nested', JSON.stringify([...new Set([...known, ...nested])]));
      await this.startOver();
      return this.list(hidden, bounds);
    }
    const unindexed = snapshots.get<{ count: number }>('SELECT count(*) AS count FROM files WHERE indexed = 0');
    if (snapshots.totals().files - (unindexed?.count ?? 0) + others.length > bounds.files) {
      const hint = git.isRepository ? '' : ' It is not a git repository, for which the limit is higher.';
      throw new TooLarge(
        `The workspace has over ${bounds.files.toLocaleString('en')} files that are not ignored.${hint}`,
      );
    }

    snapshots.set('tracked', trackedStamp);
    // Git lists a changed file only while it differs from the index. If its folder is moved away and back, it no longer does.
    for (const path of [...changed, ...tracked]) snapshots.run('INSERT OR IGNORE INTO watched VALUES (?)', path);
    const watched = snapshots.all<{ path: string }>('SELECT path FROM watched').map(({ path }) => path);
    return { paths: new Set([...others, ...watched]), tracked: new Set(tracked) };
  }

  /** Makes the next listing a full one, as is needed when the rules have changed. */
  async startOver(): Promise<void> {
    const snapshots = this.#snapshots;
    for await (const { path } of this.#files(1)) snapshots.run('UPDATE files SET indexed = 0 WHERE path = ?', path);
    snapshots.run('DELETE FROM watched');
    snapshots.set('tracked', '');
    await this.#writeIndex([]);
  }

  /** After a snapshot that began at `startedAt`: leaves files to git from now on, if many have been looked at for nothing. */
  async shorten(startedAt: number): Promise<void> {
    const snapshots = this.#snapshots;
    const pause = pauses();
    const ready: string[] = [];
    for await (const { path, stamp, version, settled } of this.#files(0)) {
      const { ctimeNs, mtimeNs } = readStamp(stamp);
      const changedAt = Math.max(latestOf(ctimeNs), latestOf(mtimeNs));
      if (settled && whyNotKept(version) !== 'time' && changedAt + INDEXED_AFTER_MS < startedAt) ready.push(path);
    }
    const gone = snapshots.get<{ count: number }>(
      'SELECT count(*) AS count FROM watched WHERE path NOT IN (SELECT path FROM files)',
    );
    if (ready.length + (gone?.count ?? 0) <= LOOKED_AT) return;
    for (const path of ready) {
      snapshots.run('UPDATE files SET indexed = 1 WHERE path = ?', path);
      await pause();
    }
    snapshots.run('DELETE FROM watched WHERE path NOT IN (SELECT path FROM files WHERE indexed = 0)');
    const indexed: Row[] = [];
    for await (const file of this.#files(1)) indexed.push(file);
    await this.#writeIndex(indexed);
  }

  /** Reads in pages, since one query for a large workspace would hold up the process. */
  async *#files(indexed: 0 | 1): AsyncGenerator<Row> {
    const sql = `SELECT path, stamp, version, settled FROM files WHERE indexed = ${indexed} AND path > ? ORDER BY path LIMIT ${PAGE}`;
    const pause = pauses();
    for (let after: string | undefined = ''; after !== undefined; await pause()) {
      const page: Row[] = this.#snapshots.all(sql, after);
      yield* page;
      after = page[PAGE - 1]?.path;
    }
  }

  async #writeIndex(files: readonly { readonly path: string; readonly stamp: string }[]): Promise<void> {
    const { prefix } = this.#git;
    // Git looks into a nested repository only if the index has something in it.
    const entries = [...files, ...this.#nested().map((folder) => ({ path: `${folder}${TEMPORARY}none`, stamp: '' }))]
      .map(({ path, stamp }) => ({ path: prefix + path, stamp }))
      .sort((a, b) => (a.path < b.path ? -1 : 1));
    mkdirSync(this.#folder, { recursive: true });
    // Each index has a new name, so a transaction that fails leaves none that contradicts the table.
    const [last, name] = [this.#snapshots.setting('index'), randomUUID()];
    for (const old of readdirSync(this.#folder)) if (old !== last) rmSync(join(this.#folder, old));
    writeFileSync(join(this.#folder, name), await gitIndex(entries, pauses()));
    this.#snapshots.set('index', name);
    this.#snapshots.set('indexed', files.length > 0 ? 'yes' : '');
  }

  #index(): string {
    return join(this.#folder, this.#snapshots.setting('index'));
  }

  #nested(): string[] {
    return JSON.parse(this.#snapshots.setting('nested') || '[]');
  }
}
