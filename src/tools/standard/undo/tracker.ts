// Takes the snapshots around the calls of the standard tools. A failure here never fails a call: it leaves a gap, of which
// the diff and the undo tell.
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../../base/errors.js';
import type { ChangeOwner } from '../../file-versions.js';
import type { AccessOptions } from '../access/access.js';
import { repositoryOf } from '../access/git.js';
import { type Snapshots, withSnapshots } from './database.js';
import { Git, TooLarge } from './git.js';
import { BRIEF_MS, OUTDATED_MS, PLAIN_FOLDER, REPOSITORY, TOO_LARGE_FOR_MS } from './limits.js';
import { addOwner } from './owner-access.js';
import { isListed, listWorkspace, removeOwner, snapshotsFolder, unstoredGaps } from './owners.js';
import { addChange, makeRoom, ownRuns, Recorder } from './recorder.js';
import { takeSnapshot } from './snapshot.js';
import { notKept, pathOf } from './versions.js';

/** A command, or with a path, the write of a file tool. */
interface NewRun {
  readonly path: string | null;
  readonly briefMs?: number;
  readonly signal?: AbortSignal;
}

/** Records the changes of one call. */
export class Tracker {
  readonly #owner: ChangeOwner;
  readonly #root: string;
  readonly #options: AccessOptions;
  readonly #folder: string;

  /** `root` is the workspace's real path. `options` have absolute paths and no secrets, as they are stored. */
  constructor(owner: ChangeOwner, root: string, options: AccessOptions) {
    this.#owner = owner;
    this.#root = root;
    this.#options = options;
    this.#folder = snapshotsFolder(owner, root);
  }

  /** Around a file tool's write. Only that file is looked at, so this works in a workspace of any size. */
  async write(names: readonly string[], work: () => Promise<void>): Promise<void> {
    const path = pathOf(names.join('/'));
    let isIgnored = false;
    const id = await this.#begin({ path }, async (snapshots) => {
      // An ignored file may hold secrets, so it gets no run, and is never copied.
      isIgnored = (await (await Git.of(snapshots)).ignored([path])).has(path);
      if (isIgnored) return false;
      const recorder = new Recorder(snapshots);
      const old = recorder.seen(path);
      recorder.look(path, old, old !== undefined);
      return true;
    });
    let isWritten = false;
    try {
      await work();
      isWritten = true;
    } finally {
      await this.#end(id, false, (snapshots) => {
        if (!isWritten) return;
        const recorder = new Recorder(snapshots);
        recorder.look(path, recorder.seen(path), true);
        makeRoom(snapshots, 2 * (repositoryOf(this.#root) ? REPOSITORY : PLAIN_FOLDER).bytes);
      });
    }
    if (isIgnored) await this.#noteIgnored(path);
  }

  /** Around a command. One that `keepsRunning`, such as a server, is never brief. */
  async command<T>(keepsRunning: boolean, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const { incarnation } = this.#owner;
    const before = this.#snapshotFromNow(signal);
    let lastSeq = 0;
    const id = await this.#begin({ path: null, briefMs: keepsRunning ? 0 : BRIEF_MS, signal }, async (snapshots) => {
      await before(snapshots);
      // What the user has saved during a long snapshot must not count as the command's.
      if (Date.now() - Number(snapshots.setting('comparedAt')) > OUTDATED_MS)
        await takeSnapshot(snapshots, incarnation, { copyMs: OUTDATED_MS, signal });
      lastSeq = snapshots.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM changes')?.seq ?? 0;
      return true;
    });
    const startedAt = performance.now();
    try {
      return await work();
    } finally {
      const wasBrief = !keepsRunning && !signal.aborted && performance.now() - startedAt <= BRIEF_MS;
      const after = this.#snapshotFromNow();
      await this.#end(id, true, async (snapshots) => {
        await after(snapshots);
        if (wasBrief) claimChanges(snapshots, incarnation, lastSeq);
      });
    }
  }

  /** Commands that start or end together share the first snapshot that begins after this call. */
  #snapshotFromNow(signal?: AbortSignal): (snapshots: Snapshots) => Promise<void> {
    const askedAt = Date.now();
    return async (snapshots) => {
      const isPast = (name: string, from: number) => {
        const at = Number(snapshots.setting(name));
        return at > from && at <= Date.now();
      };
      if (isPast('tooLargeAt', askedAt - TOO_LARGE_FOR_MS)) throw new Error(snapshots.setting('tooLarge'));
      if (!isPast('takenAt', askedAt)) await takeSnapshot(snapshots, this.#owner.incarnation, { signal });
    };
  }

  /** Opens a run if `prepare`, which looks at the files, gives true. Gives its ID, or nothing after a failure. */
  async #begin({ path, briefMs, signal }: NewRun, prepare: (snapshots: Snapshots) => Promise<boolean>) {
    const { incarnation, boxCount } = this.#owner;
    const id = randomUUID();
    let isOpen = false;
    try {
      await listWorkspace(this.#owner, this.#root);
    } catch (error) {
      unstoredGaps.set(incarnation, messageOf(error));
      return undefined;
    }
    ownRuns.add(id);
    try {
      await this.#asOwner(path === null, async (snapshots) => {
        isOpen = await prepare(snapshots);
        const now = Date.now();
        const values = [id, incarnation, boxCount, path, process.pid, now, briefMs ? now + briefMs : 0];
        if (isOpen) snapshots.run('INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)', ...values);
      });
      if (isOpen) return id;
    } catch (error) {
      // A command that is cancelled by now does not start.
      if (!signal?.aborted) await this.#noteGap(error);
    }
    ownRuns.delete(id);
    return undefined;
  }

  async #end(id: string | undefined, takesSnapshot: boolean, finish: (snapshots: Snapshots) => unknown): Promise<void> {
    if (id === undefined) return;
    const close = async (snapshots: Snapshots) => {
      // Its conversation may have been deleted.
      if (!snapshots.get('SELECT 1 FROM runs WHERE id = ?', id)) return;
      await finish(snapshots);
      snapshots.run('DELETE FROM runs WHERE id = ?', id);
    };
    try {
      await withSnapshots(this.#folder, close, { takesSnapshot });
    } catch (error) {
      await this.#noteGap(error, id);
    } finally {
      ownRuns.delete(id);
    }
  }

  /** Stores only the file's name, so that an undo can say that it leaves the file. */
  async #noteIgnored(path: string): Promise<void> {
    const { incarnation, boxCount: box } = this.#owner;
    const [before, after] = [notKept('unseen'), notKept('unseen')];
    await this.#asOwner(false, (snapshots) =>
      addChange(snapshots, incarnation, { box, path, before, after, since: 0, source: 'tool' }),
    ).catch((error) => this.#noteGap(error));
  }

  async #noteGap(error: unknown, run = ''): Promise<void> {
    const { incarnation, boxCount } = this.#owner;
    const why = messageOf(error);
    const note = (snapshots: Snapshots) => {
      snapshots.run('DELETE FROM runs WHERE id = ?', run);
      snapshots.run('INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, NULL)', incarnation, boxCount, why);
      // The cause may be a damaged index or git folder, so both are made anew.
      for (const name of ['rules', 'listedUnder']) snapshots.set(name, '');
      if (!(error instanceof TooLarge)) return;
      snapshots.set('tooLarge', why);
      snapshots.set('tooLargeAt', Date.now());
    };
    await this.#asOwner(false, note).catch(() => unstoredGaps.set(incarnation, why));
  }

  /** Does `work` with the conversation as an owner of the snapshots. Once it is being deleted, nothing of it stays. */
  async #asOwner(takesSnapshot: boolean, work: (snapshots: Snapshots) => unknown): Promise<void> {
    const attempt = async (snapshots: Snapshots) => {
      if (isListed(this.#owner, this.#root)) {
        addOwner(snapshots, this.#owner, this.#options);
        await work(snapshots);
      }
      // The delete can also have come while the work let others in.
      if (!isListed(this.#owner, this.#root)) await removeOwner(snapshots, this.#owner.incarnation);
    };
    await withSnapshots(this.#folder, attempt, { create: this.#root, takesSnapshot });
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
