import { cutTo, type FileChange } from '../../../boxes/file-change.js';
import type { WorkspaceDiff } from '../../../interface/undo.js';
import type { ChangeOwner } from '../../file-versions.js';
import { changeOf } from '../changes.js';
import { editableText, type OldFile } from '../disk.js';
import type { Snapshots } from './database.js';
import { hiddenFrom } from './owner-access.js';
import { pauses } from './pauses.js';
import { type Change, contentsOf, isCertain } from './recorder.js';
import { byPath, currentFolders, gapNotes, ignoredAmong, reviewing } from './review.js';
import { ABSENT, pathOf, textOf, type Version } from './versions.js';

const MAX_FILES = 1_000;
const FILE_CHARS = 100_000;
const ALL_CHARS = 1_000_000;
const COMPARE_MS = 5_000;

/** `redact` sees each change before it is cut to size. */
export async function diffOf(owner: ChangeOwner, redact: (change: FileChange) => FileChange): Promise<WorkspaceDiff> {
  const lists = { changes: [] as FileChange[], uncertain: [] as FileChange[] };
  const gaps: { why: string }[] = [];
  const folders = await currentFolders(owner);
  const pause = pauses();
  const deadline = performance.now() + COMPARE_MS;
  let [room, count] = [ALL_CHARS, 0];
  for (const folder of folders) {
    await reviewing(folder, async (snapshots) => {
      const prefix = folders.length > 1 ? `${pathOf(snapshots.root)}/` : '';
      gaps.push(...snapshots.all<{ why: string }>('SELECT DISTINCT why FROM gaps WHERE owner = ?', owner.incarnation));
      for (const net of await netChanges(snapshots, owner)) {
        if (++count > MAX_FILES) continue;
        const compares = room > 0 && performance.now() < deadline;
        const whole = redact(compare(snapshots, { ...net, path: prefix + net.path }, compares));
        const change = cutTo(Math.min(room, FILE_CHARS), whole);
        room -= Math.min(whole.diff.length, FILE_CHARS, room);
        lists[isCertain(net) ? 'changes' : 'uncertain'].push(change);
        await pause();
      }
    });
  }
  const cut = count > MAX_FILES ? [`Only ${MAX_FILES} of ${count} changed files are listed.`] : [];
  return { ...lists, notes: [...cut, ...gapNotes(owner, gaps)] };
}

/** Joins the changes of a file that follow on from each other. The certain ones come first. */
async function netChanges(snapshots: Snapshots, owner: ChangeOwner): Promise<Change[]> {
  const all = snapshots.all<Change>(
    'SELECT * FROM changes WHERE owner = ? AND takenBack = 0 ORDER BY seq',
    owner.incarnation,
  );
  const ignored = await ignoredAmong(snapshots, all);
  const isHidden = hiddenFrom(snapshots, owner.incarnation);
  const joined: Change[] = [];
  for (const [path, changes] of byPath(all)) {
    for (const change of ignored.has(path) || isHidden(path) ? [] : changes) {
      const last = joined.at(-1);
      const follows = last?.path === path && last.after === change.before && isCertain(last) === isCertain(change);
      if (follows) joined[joined.length - 1] = { ...last, after: change.after };
      else joined.push(change);
    }
  }
  const net = joined.filter(({ before, after }) => before !== after);
  return [...net.filter(isCertain), ...net.filter((change) => !isCertain(change))];
}

function compare(snapshots: Snapshots, { path, before, after }: Change, compares: boolean): FileChange {
  const read = (version: Version): OldFile | undefined => {
    if (version === ABSENT) return undefined;
    const data = compares ? contentsOf(snapshots, version) : undefined;
    if (!data) return { unread: 'too_large' };
    try {
      return editableText(data, path);
    } catch {
      return { unread: 'binary' };
    }
  };
  const [old, now] = [read(before), read(after)];
  const incomplete = old?.unread ?? now?.unread;
  const kind = !old ? 'created' : now ? 'edited' : 'deleted';
  if (incomplete) return { path: textOf(path), kind, diff: '', incomplete };
  return changeOf([textOf(path)], 'edited', old, now?.text);
}
