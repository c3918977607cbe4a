import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { CodexOptions } from '../../codex/process/binary.js';
import { listIssues, type Tool } from '../tool.js';
import { fileTools } from './files.js';
import { patchTool } from './patch/patch-tool.js';
import { sendInputTool } from './shell/send-input.js';
import { shellTool } from './shell/shell.js';
import { timerTool } from './timer.js';
import { undoable } from './undo/undoable.js';
import { Workspace } from './workspace.js';

export interface StandardToolsOptions {
  /** The folder that the tools work in. It must exist. */
  readonly workspace: string;
  /** More files and folders inside it that the tools may not change. Each `.git` and the host's own code always count. */
  readonly readOnly?: readonly string[];
  /** More files and folders, anywhere, that they may not read. The data folder, Codex home and MCP sign-ins always count. */
  readonly hidden?: readonly string[];
  /** Files and folders in the user's home that commands may read, besides its toolchains and package caches. */
  readonly readable?: readonly string[];
  /** Added to every command's environment, which holds little of this process's own. */
  readonly env?: Readonly<Record<string, string>>;
  /** The same value as for `open`. Its `env` does not reach commands. */
  readonly codex?: CodexOptions;
  /**
   * Whether every change waits for `decide`. The file tools give their diffs as the preview, and the workspace is read-only
   * for a command unless it asks to write.
   */
  readonly approveChanges?: boolean;
}

const path = z.string().min(1);

const Options = z.strictObject({
  workspace: path,
  readOnly: z.array(path).default([]),
  hidden: z.array(path).default([]),
  readable: z.array(path).default([]),
  env: z.record(z.string(), z.string()).default({}),
  codex: z.object({ home: path.optional(), binary: path.optional() }).default({}),
  approveChanges: z.boolean().default(false),
});

/** `shell`, `read_file`, `write_file`, `edit_file`, `apply_patch`, `timer` and `send_input`, to pass as `tools` to `open`. */
export function standardTools(options: StandardToolsOptions): Tool[] {
  const { data, error } = Options.safeParse(options);
  if (error) throw new MeanwhileError('invalid_argument', `The options are not valid: ${listIssues(error)}.`);
  const { codex, env, approveChanges } = data;
  const workspace = new Workspace(data.workspace, data);
  const setting = { workspace, codex, env };
  const withUndo = undoable(workspace, data);
  return [
    withUndo.shell(shellTool(setting, approveChanges)),
    ...[...fileTools(workspace, approveChanges), patchTool(setting, approveChanges)].map(withUndo.fileTool),
    timerTool,
    sendInputTool,
  ];
}
