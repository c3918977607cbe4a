// Takes the snapshots around the calls of the standard tools. A failure here never fails a call: it leaves a gap, of which
// the diff and the undo tell.
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../base/errors.js';
import type { ChangeOwner } from '../../file-versions.js';
import type { Access, AccessOptions } from '../access/access.js';
import { repositoryOf } from '../access/git.js';
import { type Snapshots, withSnapshots } from './database.js';
import { TooLarge } from './git.js';
import { BRIEF_MS, PLAIN_FOLDER, REPOSITORY, TOO_LARGE_FOR_MS } from './limits.js';
import { addOwner, listWorkspace, snapshotsFolder, unstoredGaps } from './owners.js';
import { makeRoom, ownRuns, Recorder } from './recorder.js';
import { takeSnapshot } from './snapshot.js';
import { pathOf } from './versions.js';

/** Records the changes of one call. */
export class Tracker {
  readonly #owner: ChangeOwner;
  readonly #access: Access;
  readonly #options: AccessOptions;
  readonly #folder: string;

  /** `options` are those of `access`, with absolute paths and no secrets, as they are stored. */
  constructor(owner: ChangeOwner, access: Access, options: AccessOptions) {
    this.#owner = owner;
    this.#access = access;
    this.#options = options;
    this.#folder = snapshotsFolder(owner, access.root);
  }

  /** Around a file tool's write. Only that file is looked at, so this works in a workspace of any size. */
  async write(names: readonly string[], work: () => Promise<void>): Promise<void> {
    const path = pathOf(names.join('/'));
    const id = await this.#begin(path, 0, (snapshots) => {
      const recorder = new Recorder(snapshots);
      const old = recorder.seen(path);
      recorder.look(path, old, old !== undefined);
    });
    let isWritten = false;
    try {
      await work();
      isWritten = true;
    } finally {
      await this.#end(id, (snapshots) => {
        if (!isWritten) return;
        const recorder = new Recorder(snapshots);
        recorder.look(path, recorder.seen(path), true);
        makeRoom(snapshots, 2 * (repositoryOf(this.#access.root) ? REPOSITORY : PLAIN_FOLDER).bytes);
      });
    }
  }

  /** Around a command. One that `keepsRunning`, such as a server, is never brief. */
  async command<T>(keepsRunning: boolean, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const before = this.#snapshotFromNow();
    let lastSeq = 0;
    const id = await this.#begin(null, keepsRunning ? 0 : BRIEF_MS, async (snapshots) => {
      await before(snapshots);
      lastSeq = snapshots.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM changes')?.seq ?? 0;
    });
    const startedAt = performance.now();
    try {
      return await work();
    } finally {
      const wasBrief = !keepsRunning && !signal.aborted && performance.now() - startedAt <= BRIEF_MS;
      const after = this.#snapshotFromNow();
      await this.#end(id, async (snapshots) => {
        await after(snapshots);
        if (wasBrief) claimChanges(snapshots, this.#owner.incarnation, lastSeq);
      });
    }
  }

  /** Commands that start or end together share the first snapshot that begins after this call. */
  #snapshotFromNow(): (snapshots: Snapshots) => Promise<void> {
    const askedAt = Date.now();
    return async (snapshots) => {
      const isPast = (name: string, from: number) => {
        const at = Number(snapshots.setting(name));
        return at > from && at <= Date.now();
      };
      if (isPast('tooLargeAt', askedAt - TOO_LARGE_FOR_MS)) throw new Error(snapshots.setting('tooLarge'));
      if (!isPast('takenAt', askedAt)) await takeSnapshot(snapshots, this.#access);
    };
  }

  /** Opens a run once `prepare` has looked at the files. Gives its ID, or nothing after a failure. */
  async #begin(path: string | null, briefMs: number, prepare: (snapshots: Snapshots) => unknown) {
    const { incarnation, boxCount } = this.#owner;
    const id = randomUUID();
    const open = async (snapshots: Snapshots) => {
      addOwner(snapshots, this.#owner, this.#options);
      await prepare(snapshots);
      const now = Date.now();
      const values = [id, incarnation, boxCount, path, process.pid, now, briefMs && now + briefMs];
      snapshots.run('INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)', ...values);
    };
    ownRuns.add(id);
    try {
      listWorkspace(this.#owner, this.#access.root);
      await withSnapshots(this.#folder, open, { create: this.#access.root });
      return id;
    } catch (error) {
      ownRuns.delete(id);
      await this.#noteGap(error, this.#access.root);
      return undefined;
    }
  }

  async #end(id: string | undefined, finish: (snapshots: Snapshots) => unknown): Promise<void> {
    if (id === undefined) return;
    try {
      await withSnapshots(this.#folder, async (snapshots) => {
        // Its conversation may have been deleted.
        if (!snapshots.get('SELECT 1 FROM runs WHERE id = ?', id)) return;
        await finish(snapshots);
        snapshots.run('DELETE FROM runs WHERE id = ?', id);
      });
    } catch (error) {
      await this.#noteGap(error, undefined, id);
    } finally {
      ownRuns.delete(id);
    }
  }

  async #noteGap(error: unknown, create: string | undefined, run = ''): Promise<void> {
    const { incarnation, boxCount } = this.#owner;
    const why = messageOf(error);
    const note = (snapshots: Snapshots) => {
      addOwner(snapshots, this.#owner, this.#options);
      snapshots.run('DELETE FROM runs WHERE id = ?', run);
      snapshots.run('INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, NULL)', incarnation, boxCount, why);
      // The cause may be a damaged index or git folder, so both are made anew.
      for (const name of ['rules', 'listedUnder']) snapshots.set(name, '');
      if (!(error instanceof TooLarge)) return;
      snapshots.set('tooLarge', why);
      snapshots.set('tooLargeAt', Date.now());
    };
    await withSnapshots(this.#folder, note, { create }).catch(() => unstoredGaps.set(incarnation, why));
  }
}

/** What has changed during a brief command is its conversation's, and not that of a long command in another. */
function claimChanges(snapshots: Snapshots, owner: string, lastSeq: number): void {
  snapshots.run("UPDATE changes SET source = 'brief' WHERE seq > ? AND +owner = ? AND source = 'long'", lastSeq, owner);
  snapshots.run(
    `DELETE FROM changes WHERE seq > ? AND source = 'long' AND (path, before, after) IN
      (SELECT path, before, after FROM changes WHERE seq > ? AND source = 'brief')`,
    lastSeq,
    lastSeq,
  );
}
