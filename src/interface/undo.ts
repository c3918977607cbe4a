import type { FileChange } from '../boxes/file-change.js';

/** What the standard tools of a conversation and of its sub-agents have changed, less what has been undone. */
export interface WorkspaceDiff {
  /** By path. A file that somebody else changed in between has one entry for each side of that change. */
  readonly changes: readonly FileChange[];
  /** Changes that were made while a long command ran. The command may have made them, or somebody else. */
  readonly uncertain: readonly FileChange[];
  /** Sentences on what is missing from the lists. */
  readonly notes: readonly string[];
}

export interface PlanUndoOptions {
  /** Takes back the last undo, in place of the last exchange. */
  readonly redo?: boolean;
  /** Also takes back the changes that were made while a long command ran, although they may be somebody else's. */
  readonly uncertain?: boolean;
}

export interface UndoOptions extends PlanUndoOptions {
  /** The `id` of the plan that was shown. If the undo would now differ, it rejects with `invalid_state` and does nothing. */
  readonly plan?: string;
}

export const UNDO_ACTIONS = ['restore', 'recreate', 'delete'] as const;
export const LEFT_REASONS = ['changed', 'uncertain', 'ignored', 'protected', 'not_kept', 'failed'] as const;

/** A file that an undo leaves as it is. If it is also among the plan's `files`, only a part of its changes is taken back. */
export interface LeftFile {
  readonly path: string;
  readonly reason: (typeof LEFT_REASONS)[number];
  /** The reason as a sentence. */
  readonly why: string;
}

/** What an undo would do, or has done. Paths are relative to the workspace. */
export interface UndoPlan {
  /** Absent if there is nothing to undo. */
  readonly id?: string;
  /** The start of the message that began the exchange. */
  readonly message: string;
  readonly files: readonly { readonly path: string; readonly action: (typeof UNDO_ACTIONS)[number] }[];
  readonly left: readonly LeftFile[];
  /** Sentences on changes that it cannot know of, such as those of a command that ran with no snapshot. */
  readonly notes: readonly string[];
}
