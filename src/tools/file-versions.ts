import type { ToolCallId } from '../boxes/call-id.js';
import type { FileUse, FileVersion } from '../domain/file-versions.js';
import type { ToolContext } from './tool.js';

/** What the calling conversation knows of files. It is stored, so it outlasts the process. */
export interface FileVersions {
  known(path: string): Promise<FileVersion | undefined>;
  /** The list that this call is in, if the model made it. */
  list(): Promise<ToolCallId | undefined>;
  /** It is stored no later than the call's result. */
  used(use: FileUse): void;
}

/** The context that a runtime gives to a tool. Only the standard tools use the extra fields. */
export interface FileContext extends ToolContext {
  readonly fileVersions?: FileVersions;
  /** What the conversation's `redact` hooks make of a text. */
  redact?(text: string): string;
}
