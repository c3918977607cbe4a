// One snapshot: it brings the stored workspace up to date, and records each difference as a change of the open runs.
import type { BigIntStats } from 'node:fs';
import { PROTECTED_NAMES } from '../../../codex/process/sandbox.js';
import type { Snapshots } from './database.js';
import { Git } from './git.js';
import { type Bounds, PLAIN_FOLDER, REPOSITORY } from './limits.js';
import { Listing } from './listing.js';
import { isAmong, leftOut } from './owner-access.js';
import { pauses } from './pauses.js';
import { contentsOf, makeRoom, Recorder, type Seen } from './recorder.js';
import { ABSENT, latestOf, notKept, readStamp, stampOf, type Version, whyNotKept } from './versions.js';

/** Git's own files, the temporary files of the tools, and what a damaged index could name. */
const NEVER_KEPT = /(^|\/)(\.git|\.\.?|\.meanwhile-([\da-f-]{36}|undo|none)|)(\/|$)/i;
const RULES_FILE = /(^|\/)\.gitignore$/;

/** A file that is not as it was last seen. */
interface Difference {
  readonly path: string;
  readonly old: Seen | undefined;
  readonly stats: BigIntStats | undefined;
}

/** How long a snapshot keeps the others out at a time, and how much it commits at once. A commit holds up the process. */
const TURN = { ms: 200, bytes: 2 << 20 };

interface Options {
  /** A lower limit than the workspace's own. */
  readonly copyMs?: number;
  readonly signal?: AbortSignal;
}

/** The work of one snapshot. A long one takes several transactions, between which others may look at the same files. */
class Pass {
  readonly snapshots: Snapshots;
  recorder: Recorder;
  readonly #signal: AbortSignal | undefined;
  readonly #pause = pauses();
  #since = performance.now();
  #bytes = 0;

  constructor(snapshots: Snapshots, signal: AbortSignal | undefined) {
    this.snapshots = snapshots;
    this.recorder = new Recorder(snapshots);
    this.#signal = signal;
  }

  /** To await between two files. `bytes` have been copied since the last time. */
  pause(bytes = 0): Promise<void> | undefined {
    this.#bytes += bytes;
    return this.#bytes > TURN.bytes || performance.now() - this.#since > TURN.ms ? this.#endTurn() : this.#pause();
  }

  async #endTurn(): Promise<void> {
    await this.snapshots.letOthersIn();
    this.#signal?.throwIfAborted();
    this.recorder = new Recorder(this.snapshots);
    this.#since = performance.now();
    this.#bytes = 0;
  }
}

/** Takes a snapshot for the conversation `owner`. Throws if the files cannot be listed. */
export async function takeSnapshot(snapshots: Snapshots, owner: string, options: Options = {}): Promise<void> {
  const startedAt = Date.now();
  const isFirst = snapshots.setting('takenAt') === '';
  const git = await Git.of(snapshots);
  const usual = git.isRepository ? REPOSITORY : PLAIN_FOLDER;
  // A folder that has been listed in time before is not too large, so a busy machine must not make it count as that.
  const bounds = {
    ...usual,
    listMs: (isFirst ? usual : REPOSITORY).listMs,
    copyMs: Math.min(options.copyMs ?? Infinity, usual.copyMs),
  };
  const listing = new Listing(snapshots, git);
  const hidden = leftOut(snapshots, owner);
  const compare = async () => {
    const { paths, tracked } = await listing.list(hidden, bounds);
    const pass = new Pass(snapshots, options.signal);
    for (const { path } of pass.recorder.runs) if (path !== null) paths.add(path);
    return { pass, tracked, differences: await differencesIn(pass, paths, isAmong(snapshots.root, hidden)) };
  };

  let { pass, tracked, differences } = await compare();
  const rulesChanged = differences.some(
    ({ path, old, stats }) => RULES_FILE.test(path) && old?.stamp !== (stats && stampOf(stats)),
  );
  if (rulesChanged && !isFirst) {
    // An index can hold files that the new rules ignore, and these must not be copied.
    await listing.startOver();
    ({ pass, differences } = await compare());
  }
  const comparedAt = Date.now();
  const { runs } = pass.recorder;
  const unknown = runs.length > 0 ? await notNew(snapshots, git, differences, tracked, rulesChanged) : new Map();
  for (const { path } of runs) unknown.delete(path);
  await copy(pass, differences, unknown, bounds);

  pass.recorder.closeDeadRuns();
  makeRoom(snapshots, 2 * bounds.bytes);
  await listing.shorten(startedAt);
  snapshots.set('takenAt', startedAt);
  snapshots.set('comparedAt', comparedAt);
}

/** It also forgets the files that have become ignored or hidden. */
async function differencesIn(
  pass: Pass,
  listed: ReadonlySet<string>,
  isHidden: (path: string) => boolean,
): Promise<Difference[]> {
  const rows = pass.snapshots.all<{ path: string; stamp: string }>('SELECT path, stamp FROM files WHERE indexed = 0');
  const unlisted = new Map(rows.flatMap(({ path, stamp }) => (listed.has(path) ? [] : [[path, stamp]])));
  const differences: Difference[] = [];
  for (const path of [...listed, ...unlisted.keys()]) {
    await pass.pause();
    const { recorder } = pass;
    const { disk } = recorder;
    const old = recorder.seen(path);
    // Somebody else has looked at it since the listing.
    if (!listed.has(path) && old?.stamp !== unlisted.get(path)) continue;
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
  pass: Pass,
  differences: readonly Difference[],
  unknown: ReadonlyMap<string, Version | undefined>,
  bounds: Bounds,
): Promise<void> {
  const deadline = performance.now() + bounds.copyMs;
  // If time or room runs out, then let it be for large files, and for those that only an earlier snapshot left over.
  const rank = ({ old, stats }: Difference) =>
    Number(stats?.size ?? 0) + (old && whyNotKept(old.version) === 'time' ? bounds.bytes : 0);
  const ranked = differences.map((difference) => ({ difference, rank: rank(difference) }));
  for (const { difference } of ranked.sort((a, b) => a.rank - b.rank)) {
    const { path, stats } = difference;
    const { recorder } = pass;
    const old = recorder.seen(path);
    // Somebody else has looked at it since it was compared.
    if (old?.stamp !== difference.old?.stamp) continue;
    const room = bounds.bytes - pass.snapshots.totals().fileBytes + (old?.bytes ?? 0);
    const refusal = stats && stats.size > room ? 'room' : performance.now() > deadline ? 'time' : undefined;
    const now = stats && recorder.keep(path, stats, refusal);
    recorder.update(path, old, now, unknown.has(path) ? unknown.get(path) : (old?.version ?? ABSENT));
    await pass.pause(now?.bytes);
  }
}
