import type { ToolCallId } from '../boxes/call-id.js';
import type { FileUse, FileVersion } from '../domain/file-versions.js';
import type { Terminals } from './terminals.js';
import type { ToolContext } from './tool.js';

/** What the calling conversation knows of files. It is stored, so it outlasts the process. */
export interface FileVersions {
  known(path: string): Promise<FileVersion | undefined>;
  /** The list that this call is in, if the model made it. */
  list(): Promise<ToolCallId | undefined>;
  /** It is stored no later than the call's result. */
  used(use: FileUse): void;
}

/** The root conversation that a call's changes to files belong to, for undo. */
export interface ChangeOwner {
  /** Where the runtime keeps its snapshots. */
  readonly folder: string;
  /** The folder that lists the workspaces in which this conversation has made changes. */
  readonly listFolder: string;
  readonly incarnation: string;
  /** The length of its history, which tells in which exchange a change is made. */
  readonly boxCount: number;
  /** Asks the store, since another process can delete a conversation while its calls run. */
  isDeleted?(): Promise<boolean>;
}

/** The context that a runtime gives to a tool. Only the standard tools use the extra fields. */
export interface FileContext extends ToolContext {
  readonly fileVersions?: FileVersions;
  /** A worker has none, as its files are on another machine. */
  changeOwner?(): Promise<ChangeOwner | undefined>;
  /** Does `work`, which writes or deletes one file of the workspace, so that it can be undone. */
  undoably?(names: readonly string[], work: () => Promise<void>): Promise<void>;
  /** Where the conversation's commands keep their `/tmp` and their caches. A worker has none. */
  readonly sandboxFolder?: string;
  /** A worker has none. */
  readonly terminals?: Terminals;
  /** What the conversation's `redact` hooks make of a text. It is absent if there are none. */
  redact?(text: string): string;
}
