/** What the snapshots of one workspace may cost. */
export interface Bounds {
  /** With more files than this that are not ignored, commands run without snapshots. */
  readonly files: number;
  /** The same if git needs longer than this to list them for the first time. */
  readonly listMs: number;
  /** How long one snapshot may copy. The next one goes on with the rest. */
  readonly copyMs: number;
  /** For the copies of the present files. Earlier versions get as much again, and then the oldest are dropped. */
  readonly bytes: number;
}

export const REPOSITORY: Bounds = { files: 200_000, listMs: 10_000, copyMs: 10_000, bytes: 512 << 20 };
/** Such a folder may be a home, where few files have to do with the work. */
export const PLAIN_FOLDER: Bounds = { files: 20_000, listMs: 2_000, copyMs: 2_000, bytes: 128 << 20 };

/** How long a workspace that was too large is not tried again. */
export const TOO_LARGE_FOR_MS = 10 * 60_000;

/** After a snapshot whose copies took longer than this, another is taken before a command starts. */
export const OUTDATED_MS = 1_000;

/** Nothing tells who has written a file. A change counts as a command's only if the command ended by itself within this time. */
export const BRIEF_MS = 5_000;
