// Carries out an undo or a redo. Both versions of each file are in the snapshots before it starts, each file is replaced in
// one step, and nothing is marked as done until the end. So after a crash, the same undo is offered again.
import { MeanwhileError } from '../../../base/errors.js';
import type { LeftFile, PlanUndoOptions, UndoOptions, UndoPlan } from '../../../interface/undo.js';
import type { ChangeOwner } from '../../file-versions.js';
import { problemOf } from '../disk.js';
import type { Snapshots } from './database.js';
import { pauses } from './pauses.js';
import { type ExchangeFinder, latestBox, type Plan, planIn, type Step, WHY } from './plan.js';
import { contentsOf, Recorder } from './recorder.js';
import { currentFolders, gapNotes, reviewing } from './review.js';
import { ABSENT, textOf } from './versions.js';
import type { Disk } from './workspace-disk.js';

const OTHER_WORKSPACE = 'The exchange also changed files in another workspace. The next undo goes on with those.';

export function planUndo(
  owner: ChangeOwner,
  findExchange: ExchangeFinder,
  options: PlanUndoOptions,
): Promise<UndoPlan> {
  return withPlan(owner, findExchange, options, async (_snapshots, plan) => shown(plan));
}

/** `tell` is given what was done, if any file has changed. The undo counts as done only once that has resolved. */
export async function undo(
  owner: ChangeOwner,
  findExchange: ExchangeFinder,
  options: UndoOptions,
  tell: (done: UndoPlan) => Promise<unknown>,
): Promise<UndoPlan> {
  const requirePlan = (id: string | undefined) => {
    if (options.plan === undefined || options.plan === id) return;
    throw new MeanwhileError('invalid_state', 'The files have changed since that undo was shown, so nothing was done.');
  };
  const result = await withPlan(owner, findExchange, options, async (snapshots, plan) => {
    requirePlan(plan.id);
    const done = await carryOut(snapshots, plan);
    mark(snapshots, owner.incarnation, done, options.redo ?? false);
    if (done.steps.length > 0) await tell(shown(done));
    return shown(done);
  });
  requirePlan(result.id);
  return result;
}

/** An undo works in one workspace: the one that the conversation changed last. */
async function withPlan(
  owner: ChangeOwner,
  findExchange: ExchangeFinder,
  options: PlanUndoOptions,
  work: (snapshots: Snapshots, plan: Plan) => Promise<UndoPlan>,
): Promise<UndoPlan> {
  const found: { folder: string; box: number }[] = [];
  for (const folder of await currentFolders(owner)) {
    const box = await reviewing(folder, (snapshots) => latestBox(snapshots, owner, options.redo));
    if (box !== undefined) found.push({ folder, box });
  }
  const [next, ...others] = found.sort((a, b) => (options.redo ? a.box - b.box : b.box - a.box));
  const result =
    next &&
    (await reviewing(next.folder, async (snapshots) => {
      const plan = await planIn(snapshots, owner, findExchange, options);
      if (!plan) return undefined;
      const hasMore = !options.redo && others.some(({ box }) => box > plan.after);
      return work(snapshots, hasMore ? { ...plan, notes: [...plan.notes, OTHER_WORKSPACE] } : plan);
    }));
  return result ?? { message: '', files: [], left: [], notes: gapNotes(owner, []) };
}

/** Gives the plan as it turned out. */
async function carryOut(snapshots: Snapshots, plan: Plan): Promise<Plan> {
  const recorder = new Recorder(snapshots);
  const pause = pauses();
  const failed = new Map<Step, LeftFile>();
  // Deletions come first, since a file may stand where a folder was, or the reverse.
  for (const step of plan.steps.toSorted((a, b) => Number(a.to !== ABSENT) - Number(b.to !== ABSENT))) {
    const { path } = step;
    try {
      take(snapshots, recorder.disk, step);
    } catch (error) {
      failed.set(step, { path: textOf(path), reason: 'failed', why: `It could not be changed${problemOf(error)}` });
      continue;
    }
    // A command that is running must not get this as its change.
    recorder.look(path, recorder.seen(path), false);
    await pause();
  }
  return { ...plan, steps: plan.steps.filter((step) => !failed.has(step)), left: [...plan.left, ...failed.values()] };
}

function take(snapshots: Snapshots, disk: Disk, { path, from, to, changes }: Step): void {
  if (disk.version(path) === to) return;
  const check = () => {
    if (disk.version(path) !== from) throw new Error(WHY.changed);
  };
  if (to === ABSENT) {
    check();
    disk.remove(path, changes[0]?.since ?? Number.POSITIVE_INFINITY);
    return;
  }
  const data = contentsOf(snapshots, to);
  if (!data) throw new Error(WHY.not_kept);
  disk.write(path, to, data, check);
}

function mark(snapshots: Snapshots, owner: string, { undo, after, steps }: Plan, redo: boolean): void {
  snapshots.run('UPDATE owners SET undos = undos + 1 WHERE owner = ?', owner);
  for (const { seq } of steps.flatMap(({ changes }) => changes))
    snapshots.run('UPDATE changes SET takenBack = ? WHERE seq = ?', Number(!redo), seq);
  // The files that were left are marked too, so that the next undo goes on to the exchange before.
  for (const table of ['changes', 'gaps']) {
    if (redo) snapshots.run(`UPDATE ${table} SET undo = NULL WHERE owner = ? AND undo = ?`, owner, undo);
    else snapshots.run(`UPDATE ${table} SET undo = ? WHERE owner = ? AND undo IS NULL AND box > ?`, undo, owner, after);
  }
  // A change that could not be put back is gone for good.
  if (redo) snapshots.run('UPDATE changes SET undo = 0 WHERE owner = ? AND undo IS NULL AND takenBack = 1', owner);
}

function shown({ id, message, steps, left, notes }: Plan): UndoPlan {
  const files = steps.map(({ path, from, to }) => ({
    path: textOf(path),
    action: to === ABSENT ? ('delete' as const) : from === ABSENT ? ('recreate' as const) : ('restore' as const),
  }));
  return { id, message, files, left, notes };
}
