import type { FileChange } from '../boxes/file-change.js';

/** What the standard tools of a conversation and of its sub-agents have changed, less what has been undone. */
export interface WorkspaceDiff {
  /**
   * The changes, ordered by path. If somebody else changed a file in between, the file has one entry for each side of
   * that change.
   */
  readonly changes: readonly FileChange[];
  /**
   * The changes that were made while a long command ran, either by the command or by somebody else. Over HTTP, a scope
   * gets them only with the right `undo`.
   */
  readonly uncertain: readonly FileChange[];
  /** Sentences that say what is missing from `changes` and `uncertain`. */
  readonly notes: readonly string[];
}

/** The options of `planUndo`, which choose what an undo takes back. */
export interface PlanUndoOptions {
  /** Whether to take back the last undo, in place of the last exchange. Defaults to false. */
  readonly redo?: boolean;
  /**
   * Whether to also take back the changes that were made while a long command ran, although they may be somebody
   * else's, and to delete new files that may be the only copy of a removed one. Defaults to false.
   */
  readonly uncertain?: boolean;
}

/** The options of `undo`. */
export interface UndoOptions extends PlanUndoOptions {
  /**
   * The `id` of the plan that the user was shown. If the plan would now differ, `undo` rejects with `invalid_state` and
   * does nothing.
   */
  readonly plan?: string;
}

export const UNDO_ACTIONS = ['restore', 'recreate', 'delete'] as const;
export const LEFT_REASONS = ['changed', 'uncertain', 'ignored', 'protected', 'not_kept', 'failed'] as const;

/**
 * A file that an undo leaves as it is. If the file is also among the plan's `files`, only a part of its changes is
 * taken back.
 */
export interface LeftFile {
  /** The file's path, relative to the workspace. */
  readonly path: string;
  /**
   * Why the file is left.
   * - `changed`: something else has changed the file since.
   * - `uncertain`: the change was made while a long command ran, or the file may be the only copy of a removed one.
   * - `ignored`: git ignores the file.
   * - `protected`: the tools may not write the file.
   * - `not_kept`: there is no copy of the earlier version.
   * - `failed`: the file could not be written.
   */
  readonly reason: (typeof LEFT_REASONS)[number];
  /** The reason, as a sentence for the user. */
  readonly why: string;
}

/**
 * What an undo would do, or has done. A file comes back with its exact bytes and permissions, and a link with its
 * target. A folder is made or removed as its files need, and gets the default permissions.
 *
 * An undo needs a copy of each earlier version, and the copies have limits. No file of over 20 MiB is copied.
 *
 * | Limit | In a repository | In another folder |
 * | --- | --- | --- |
 * | Files that git does not ignore | 200,000 | 20,000 |
 * | Time to list those files for the first time | 10 s | 2 s |
 * | Time that one snapshot spends on copies, after which the next snapshot goes on | 10 s | 2 s |
 * | Copies of the present files, smallest first | 512 MiB | 128 MiB |
 * | All copies, past which the oldest versions are dropped | 1 GiB | 256 MiB |
 *
 * Past one of the first two limits, commands run without snapshots for ten minutes. The file tools keep their undo in a
 * workspace of any size.
 */
export interface UndoPlan {
  /** The plan's ID, to pass as `plan` to `undo`. It is absent if there is nothing to undo. */
  readonly id?: string;
  /** The start of the message that began the exchange whose changes are taken back. */
  readonly message: string;
  /** The files that the undo changes, with paths that are relative to the workspace. */
  readonly files: readonly { readonly path: string; readonly action: (typeof UNDO_ACTIONS)[number] }[];
  /** The files that the undo leaves as they are. */
  readonly left: readonly LeftFile[];
  /** Sentences on changes that the undo cannot know of, such as those of a command that ran with no snapshot. */
  readonly notes: readonly string[];
}
