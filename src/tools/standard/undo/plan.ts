// Decides what an undo does to each file. It changes nothing.
import { createHash } from 'node:crypto';
import type { LeftFile, PlanUndoOptions } from '../../../interface/undo.js';
import type { ChangeOwner } from '../../file-versions.js';
import type { Snapshots } from './database.js';
import { accessOf, hiddenFrom, isAmong } from './owner-access.js';
import { pauses } from './pauses.js';
import { type Change, contentsOf, isCertain } from './recorder.js';
import { byPath, gapNotes, ignoredAmong } from './review.js';
import { ABSENT, NOT_KEPT, textOf, type Version, whyNotKept } from './versions.js';
import { Disk } from './workspace-disk.js';

export const WHY = {
  changed: 'Something else has changed it since.',
  uncertain:
    "It changed while a long command or another conversation's command ran, so the change may be somebody else's.",
  ignored: 'It is ignored.',
  protected: 'The tools may not change it.',
  not_kept: 'Its copy is damaged.',
} as const;

const PART_STAYS =
  "An earlier change to it stays. That was made while a long command ran, so it may be somebody else's.";

/** Finds the exchange that holds a box: the last box before it, and the start of its first message. */
export type ExchangeFinder = (box: number) => Promise<{ readonly after: number; readonly message: string }>;

export interface Step {
  readonly path: string;
  readonly from: Version;
  readonly to: Version;
  /** The changes that it takes back, or puts back. */
  readonly changes: readonly Change[];
}

export interface Plan {
  readonly id: string;
  /** The number of this undo, or for a redo, of the undo that it takes back. */
  readonly undo: number;
  /** The last box before the exchange. */
  readonly after: number;
  readonly message: string;
  readonly steps: readonly Step[];
  readonly left: readonly LeftFile[];
  readonly notes: readonly string[];
}

/** The box of the newest change or gap that no undo has dealt with, or for a redo, of the one that the last undo has. */
export function latestBox(snapshots: Snapshots, { incarnation }: ChangeOwner, redo = false): number | undefined {
  const undo = redo ? lastUndo(snapshots, incarnation) : null;
  if (undo === undefined) return undefined;
  const sql = `SELECT max(box) AS box FROM
    (SELECT box FROM changes WHERE owner = ? AND undo IS ? UNION ALL SELECT box FROM gaps WHERE owner = ? AND undo IS ?)`;
  return snapshots.get<{ box: number | null }>(sql, incarnation, undo, incarnation, undo)?.box ?? undefined;
}

export async function planIn(
  snapshots: Snapshots,
  owner: ChangeOwner,
  findExchange: ExchangeFinder,
  { redo = false, uncertain = false }: PlanUndoOptions,
): Promise<Plan | undefined> {
  const { incarnation } = owner;
  const box = latestBox(snapshots, owner, redo);
  if (box === undefined) return undefined;
  const { after, message } = await findExchange(box);
  const undos = snapshots.get<{ undos: number }>('SELECT undos FROM owners WHERE owner = ?', incarnation)?.undos ?? 0;
  const undo = (redo && lastUndo(snapshots, incarnation)) || undos + 1;
  const changes = redo
    ? snapshots.all<Change>(
        'SELECT * FROM changes WHERE owner = ? AND undo = ? AND takenBack = 1 ORDER BY seq',
        incarnation,
        undo,
      )
    : snapshots.all<Change>(
        'SELECT * FROM changes WHERE owner = ? AND undo IS NULL AND box > ? ORDER BY seq',
        incarnation,
        after,
      );
  const gaps = snapshots.all<{ why: string }>(
    'SELECT why FROM gaps WHERE owner = ? AND undo IS NULL AND box > ?',
    incarnation,
    after,
  );

  const access = accessOf(snapshots, incarnation);
  const readOnly = access.readOnly().flatMap(({ paths }) => paths);
  const isProtected = isAmong(access.root, [...readOnly, ...access.protectedPaths()]);
  const isHidden = hiddenFrom(snapshots, incarnation);
  const ignored = redo ? new Set() : await ignoredAmong(snapshots, changes);
  const disk = new Disk(access.root);
  const pause = pauses();
  const [possible, left] = [[] as Step[], [] as LeftFile[]];
  let lost: string | undefined;
  for (const [path, all] of byPath(changes)) {
    await pause();
    if (isHidden(path)) continue;
    // What the user did to the file during a long command, before the conversation changed it, is what it goes back to.
    const chain = redo || uncertain ? all : all.slice(Math.max(0, all.findIndex(isCertain)));
    const [first, last] = [chain[0]?.before ?? ABSENT, chain.at(-1)?.after ?? ABSENT];
    const step = { path, changes: chain, ...(redo ? { from: first, to: last } : { from: last, to: first }) };
    const leave = (reason: keyof typeof WHY, why: string = WHY[reason]) =>
      left.push({ path: textOf(path), reason, why });
    const leavesPart = all[0]?.before !== first;
    if (first === last && !whyNotKept(first)) {
      if (leavesPart) leave('uncertain', PART_STAYS);
      continue;
    }
    const missing = whyNotKept(first) ?? whyNotKept(last);
    if (ignored.has(path)) leave('ignored');
    else if (isProtected(path)) leave('protected');
    else if (missing) leave('not_kept', NOT_KEPT[missing]);
    else if (!isUnchanged(disk, step)) leave('changed');
    else if (!redo && !uncertain && !chain.every(isCertain)) leave('uncertain');
    else if ([first, last].some((version) => version && !contentsOf(snapshots, version))) leave('not_kept');
    else {
      possible.push(step);
      if (leavesPart) leave('uncertain', PART_STAYS);
      continue;
    }
    if (last === ABSENT && disk.version(path) === ABSENT && (missing || ignored.has(path))) lost ??= textOf(path);
  }
  // A file that cannot be brought back may have been moved or converted, so that a new file has the only copy of its data.
  const stays = ({ to }: Step) => lost !== undefined && to === ABSENT && !redo && !uncertain;
  const steps = possible.filter((step) => !stays(step));
  const why = `It may be the only copy of ${JSON.stringify(lost)}, which was removed and cannot be brought back.`;
  for (const { path } of possible.filter(stays)) left.push({ path: textOf(path), reason: 'uncertain', why });
  const identity = [snapshots.root, redo, undos, after, steps.map(({ path, from, to }) => [path, from, to])];
  const id = createHash('sha256').update(JSON.stringify(identity)).digest('base64url');
  return { id, undo, after, message, steps, left, notes: redo ? [] : gapNotes(owner, gaps) };
}

/** A file that is as the step would leave it counts too: an undo that a crash cut short is finished by the next. */
function isUnchanged(disk: Disk, { path, from, to, changes }: Step): boolean {
  const follows = changes.every((change, at) => at === 0 || change.before === changes[at - 1]?.after);
  return follows && [from, to].includes(disk.version(path));
}

function lastUndo(snapshots: Snapshots, owner: string): number | undefined {
  const sql =
    'SELECT max(undo) AS undo FROM (SELECT undo FROM changes WHERE owner = ? UNION ALL SELECT undo FROM gaps WHERE owner = ?)';
  return snapshots.get<{ undo: number | null }>(sql, owner, owner)?.undo || undefined;
}
