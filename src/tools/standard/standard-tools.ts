import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { CodexOptions } from '../../codex/process/binary.js';
import { loginFiles, sandboxFiles } from '../../codex/process/sandbox.js';
import { credentialsFolder } from '../credentials-folder.js';
import { listIssues, type Tool } from '../tool.js';
import { fileTools } from './files.js';
import { patchTool } from './patch/patch-tool.js';
import { shellTool } from './shell/shell.js';
import { timerTool } from './timer.js';
import { Workspace } from './workspace.js';

export interface StandardToolsOptions {
  /** The folder that the tools work in. It must exist. */
  readonly workspace: string;
  /** Files and folders inside it that the tools may not change, such as your data folder. */
  readonly readOnly?: readonly string[];
  /** Files and folders, anywhere, that they may not read. The Codex login and the MCP sign-ins always count. */
  readonly hidden?: readonly string[];
  /** Added to every command's environment, which holds little of this process's own. */
  readonly env?: Readonly<Record<string, string>>;
  /** The same value as for `open`. Its `env` does not reach commands. */
  readonly codex?: CodexOptions;
  /** Whether `write_file`, `edit_file` and `apply_patch` wait for `decide`, with their diffs as the preview. */
  readonly approveChanges?: boolean;
}

const path = z.string().min(1);

const Options = z.strictObject({
  workspace: path,
  readOnly: z.array(path).default([]),
  hidden: z.array(path).default([]),
  env: z.record(z.string(), z.string()).default({}),
  codex: z.object({ home: path.optional(), binary: path.optional() }).default({}),
  approveChanges: z.boolean().default(false),
});

/** `shell`, `read_file`, `write_file`, `edit_file`, `apply_patch` and `timer`, to pass as `tools` to `open`. */
export function standardTools(options: StandardToolsOptions): Tool[] {
  const { data, error } = Options.safeParse(options);
  if (error) throw new MeanwhileError('invalid_argument', `The options are not valid: ${listIssues(error)}.`);
  const { codex, env, readOnly, approveChanges } = data;
  const hidden = [...data.hidden, ...loginFiles(codex), credentialsFolder()];
  const workspace = new Workspace(data.workspace, [...readOnly, ...sandboxFiles(codex)], hidden);
  const setting = { workspace, codex, env };
  return [shellTool(setting), ...fileTools(workspace, approveChanges), patchTool(setting, approveChanges), timerTool];
}
