// One snapshot: it brings the stored workspace up to date, and records each difference as a change of the open runs.
import type { BigIntStats } from 'node:fs';
import { relative } from 'node:path';
import { PROTECTED_NAMES } from '../../../codex/process/sandbox.js';
import type { Access } from '../access/access.js';
import { contains } from '../access/paths.js';
import type { Snapshots } from './database.js';
import { Git } from './git.js';
import { type Bounds, PLAIN_FOLDER, REPOSITORY } from './limits.js';
import { Listing } from './listing.js';
import { pauses } from './pauses.js';
import { contentsOf, makeRoom, Recorder, type Seen } from './recorder.js';
import { ABSENT, latestOf, notKept, pathOf, readStamp, stampOf, type Version, whyNotKept } from './versions.js';

/** Git's own files, the temporary files of the tools, and what a damaged index could name. */
const NEVER_KEPT = /(^|\/)(\.git|\.\.?|\.meanwhile-([\da-f-]{36}|undo|none)|)(\/|$)/i;
const RULES_FILE = /(^|\/)\.gitignore$/;

/** A file that is not as it was last seen. */
interface Difference {
  readonly path: string;
  readonly old: Seen | undefined;
  readonly stats: BigIntStats | undefined;
}

/** Throws if the files cannot be listed, and then nothing of it may be committed. */
export async function takeSnapshot(snapshots: Snapshots, access: Access): Promise<void> {
  const startedAt = Date.now();
  const { root } = access;
  const git = await Git.of(snapshots);
  const bounds = git.isRepository ? REPOSITORY : PLAIN_FOLDER;
  const listing = new Listing(snapshots, git);
  const hidden = access.hidden().flatMap(({ paths }) => paths.filter((path) => contains(root, path)));
  const { paths, tracked } = await listing.list(hidden, bounds);

  const recorder = new Recorder(snapshots);
  for (const { path } of recorder.runs) if (path !== null) paths.add(path);
  const differences = await differencesIn(snapshots, recorder, paths, isAmong(root, hidden));
  const rulesChanged = differences.some(
    ({ path, old, stats }) => RULES_FILE.test(path) && old?.stamp !== (stats && stampOf(stats)),
  );
  const unknown =
    recorder.runs.length > 0 ? await notNew(snapshots, git, differences, tracked, rulesChanged) : new Map();
  for (const { path } of recorder.runs) unknown.delete(path);
  await copy(snapshots, recorder, differences, unknown, bounds);

  recorder.closeDeadRuns();
  makeRoom(snapshots, 2 * bounds.bytes);
  // An index can hold files that the new rules ignore.
  const isOutdated = rulesChanged && snapshots.setting('takenAt') !== '';
  await (isOutdated ? listing.startOver() : listing.shorten(startedAt));
  snapshots.set('takenAt', startedAt);
}

/** Gives a test of whether a path of the workspace is in or below one of these real paths. */
export function isAmong(root: string, real: readonly string[]): (path: string) => boolean {
  const starts = real.flatMap((path) => (contains(root, path) ? `${pathOf(relative(root, path))}/`.toLowerCase() : []));
  return (path) => starts.length > 0 && starts.some((start) => `${path}/`.toLowerCase().startsWith(start));
}

/** It also forgets the files that have become ignored or hidden. */
async function differencesIn(
  snapshots: Snapshots,
  recorder: Recorder,
  listed: ReadonlySet<string>,
  isHidden: (path: string) => boolean,
): Promise<Difference[]> {
  const { disk } = recorder;
  const pause = pauses();
  const unindexed = snapshots.all<{ path: string }>('SELECT path FROM files WHERE indexed = 0');
  const differences: Difference[] = [];
  for (const path of new Set([...listed, ...unindexed.map((row) => row.path)])) {
    await pause();
    const old = recorder.seen(path);
    if (NEVER_KEPT.test(path) || isHidden(path)) {
      recorder.update(path, old, undefined);
      continue;
    }
    const isDone = listed.has(path) && old?.settled && whyNotKept(old.version) !== 'time';
    const peeked = isDone && disk.peek(path);
    if (peeked && stampOf(peeked) === old?.stamp) continue;
    try {
      const stats = disk.stat(path);
      // The sandbox puts an empty entry at each protected name that is free, while a command runs.
      if (!old && stats?.size === 0n && PROTECTED_NAMES.includes(path)) continue;
      if (stats && !listed.has(path)) recorder.update(path, old, undefined);
      else if (stats || old) differences.push({ path, old, stats });
    } catch {
      // Its folder cannot be opened just now, so the file stays as it was last seen.
    }
  }
  return differences;
}

/**
 * A file that is listed for the first time may only have been ignored until now, and an undo must not delete it. For each
 * such file this gives its version before the change, or nothing if it has not changed.
 */
async function notNew(
  snapshots: Snapshots,
  git: Git,
  differences: readonly Difference[],
  tracked: ReadonlySet<string>,
  rulesChanged: boolean,
): Promise<Map<string, Version | undefined>> {
  const lastAt = Number(snapshots.setting('takenAt'));
  const moved = new Set(differences.flatMap(({ old }) => (old ? readStamp(old.stamp).ino : [])));
  const appeared = differences.flatMap(({ path, old, stats }) => (stats && !old ? { path, stats } : []));
  const wasIgnored = rulesChanged
    ? await git.ignoredUnder(
        earlierRules(snapshots),
        appeared.map(({ path }) => path),
      )
    : new Set();
  const found = new Map<string, Version | undefined>();
  for (const { path, stats } of appeared) {
    const wasLeftOut = wasIgnored.has(path) || tracked.has(path);
    const isNew = latestOf(stats.birthtimeNs || stats.ctimeNs) >= lastAt || moved.has(stats.ino);
    if (wasLeftOut || !isNew)
      found.set(path, wasLeftOut && latestOf(stats.ctimeNs) < lastAt ? undefined : notKept('unseen'));
  }
  return found;
}

function earlierRules(snapshots: Snapshots): Map<string, Buffer> {
  const rows = snapshots.all<{ path: string; version: Version }>(
    "SELECT path, version FROM files WHERE path LIKE '%.gitignore'",
  );
  // Rules that were not kept may have ignored anything.
  return new Map(rows.map(({ path, version }) => [path, contentsOf(snapshots, version) ?? Buffer.from('*')]));
}

async function copy(
  snapshots: Snapshots,
  recorder: Recorder,
  differences: readonly Difference[],
  unknown: ReadonlyMap<string, Version | undefined>,
  bounds: Bounds,
): Promise<void> {
  const pause = pauses();
  const deadline = performance.now() + bounds.copyMs;
  let room = bounds.bytes - snapshots.totals().fileBytes;
  // If time or room runs out, then let it be for large files, and for those that only an earlier snapshot left over.
  const rank = ({ old, stats }: Difference) =>
    Number(stats?.size ?? 0) + (old && whyNotKept(old.version) === 'time' ? bounds.bytes : 0);
  const ranked = differences.map((difference) => ({ ...difference, rank: rank(difference) }));
  for (const { path, old, stats } of ranked.sort((a, b) => a.rank - b.rank)) {
    room += old?.bytes ?? 0;
    const refusal = stats && stats.size > room ? 'room' : performance.now() > deadline ? 'time' : undefined;
    const now = stats && recorder.keep(path, stats, refusal);
    room -= now?.bytes ?? 0;
    recorder.update(path, old, now, unknown.has(path) ? unknown.get(path) : (old?.version ?? ABSENT));
    await pause();
  }
}
