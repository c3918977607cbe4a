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

/** The options of `standardTools`. */
export interface StandardToolsOptions {
  /**
   * The folder that the tools work in. The folder must exist. If the workspace is the user's home, its dot files stay
   * hidden and its toolchains are read-only.
   */
  readonly workspace: string;
  /**
   * More files and folders in the workspace that the tools may not change. List code here that your process loads in a
   * way that its source does not show, such as a plugin that a settings file names.
   *
   * These are read-only with no option:
   * - Every `.git`, and `.codex`, `.agents` and `.aws` at the top of the workspace.
   * - The program that Node was started with, each `--tools` module and `--mcp` file, the script of each stdio MCP
   *   server, and whatever those import.
   * - A `node_modules` that such code uses, except for the caches of build tools in it.
   */
  readonly readOnly?: readonly string[];
  /**
   * More files and folders, anywhere, that the tools may not read. The data folder, the Codex home and the MCP sign-ins
   * are always hidden. If one of those three is inside the workspace, the tools cannot move or delete it either.
   */
  readonly hidden?: readonly string[];
  /**
   * More files and folders in the user's home, or in the system's `/tmp`, that commands may read. The usual places of
   * keys, such as `~/.ssh`, `~/.aws` and `~/.npmrc`, stay hidden inside a readable folder, unless this option names
   * that very place.
   *
   * These parts of the home are readable with no option:
   * - The usual folders of version managers and package managers, the folders on `PATH`, and the folders that variables
   *   such as `VIRTUAL_ENV` and `JAVA_HOME` name.
   * - A copy of the user's git settings, with the name, the aliases and the ignore file. The copy leaves out
   *   credentials, URL rewrites and signing.
   * - The settings of Cargo, Maven, Gradle and mise, unless the file looks as if it holds a credential.
   */
  readonly readable?: readonly string[];
  /**
   * More environment variables for every command. From this process, a command inherits only the variables for the
   * user, the locale, toolchains and certificates, and none whose name suggests a secret. A command with `network` also
   * gets the proxy variables, and an unsandboxed command gets those and `SSH_AUTH_SOCK`.
   */
  readonly env?: Readonly<Record<string, string>>;
  /** The Codex whose sandbox runs the commands. Pass the same value as to `open`. Its `env` does not reach commands. */
  readonly codex?: CodexOptions;
  /**
   * Whether every change to the workspace waits for `decide`. Defaults to false. A file tool then gives its diff in
   * `preview.changes`, and a command finds the workspace read-only unless it asks for `write`.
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

/**
 * Makes the tools `shell`, `send_input`, `read_file`, `write_file`, `edit_file`, `apply_patch` and `timer` for one
 * folder. Pass the result among the `tools` of `open` or `agent`. Throws `invalid_argument` for a wrong option or a
 * missing workspace.
 *
 * **`shell`** runs `command` in `bash`, or else in `sh`, with no startup files. Each command has its own `codex
 * sandbox` process, whose rules no `config.toml` changes.
 * - `workdir` is a folder in the workspace. `timeout_seconds` has no default.
 * - An output line that matches the regular expression `pattern` wakes the model, and the command goes on.
 * - `interactive` gives the command a terminal, which needs the program `script`. Any other command has no stdin.
 * - `write`, `git`, `network` and `unsandboxed` ask for more than the sandbox gives, and `reason` tells the approver
 *   why.
 * - The result is an error unless the exit code is 0. A long output keeps its first 8,000 and last 16,000 characters.
 * - A conversation's commands have their own `/tmp` and `/dev/shm`, and their own writable copy of `~/.cache`, `~/.npm`,
 *   `~/go`, `~/.cargo`, `~/.gradle` and `~/.m2`, whose `bin` folders stay read-only. A `CACHEDIR.TAG` tells backup
 *   programs to skip those files.
 * - On a worker, a command shares nothing with other commands, cannot be interactive, and has no undo.
 *
 * **`send_input`** types `text` into the interactive command whose box number is `call`. Enter follows, unless the text
 * ends with a control character. One input can have 4,000 bytes. A prompt is recognised by half a second of silence in
 * the middle of a line, or by two seconds of silence after a question or a menu.
 *
 * **The file tools** take a path that leads into the workspace, after `~`, `..` and symbolic links are resolved. They
 * report each change as a `FileChange`, in `readCallEnd(result).changes`.
 * - `read_file` returns up to 40,000 characters from a given line, or attaches an image. It can also read the skills.
 * - A file of over 20 MiB is neither read nor edited.
 * - A write replaces the file in one step, and keeps its permissions, encoding and line endings. Other hard links keep
 *   the old contents.
 * - A file is replaced whole only if the conversation has read all of it or has written it, and the file has not
 *   changed since. That knowledge outlasts a restart, but a sub-agent, a fork and an import start with none. What only
 *   a script has read counts only for scripts.
 * - A file in which `redact` hides something is never replaced whole.
 * - File calls take effect in the model's order, and a command starts after the file calls before it. A file call does
 *   not wait for an earlier command, and nothing waits for a call that awaits approval.
 * - A missing name is taken for the name that looks the same, such as one with another kind of space. The call fails
 *   instead if there are several such names, or if it would replace the file whole.
 * - `apply_patch` takes up to 200 files, needs the sandbox, and cannot move or delete a symbolic link. It refuses lines
 *   that are indented otherwise than in the file, and does not delete a file that has changed since it was read or
 *   previewed. If a path is refused or a part does not match, no file changes. If a write fails, the result lists the
 *   files that did change.
 *
 * **A PDF** gives its text by page, with form fields and comments but without pictures. The tools do not edit a PDF.
 * - A scan, a damaged page or a font that cannot be decoded gets a note. Chinese, Japanese and Korean fonts are decoded
 *   only if the file has their character map.
 * - A PDF is an error if it is cut short, needs a password, has over 10 million characters, or takes over 60 s or 512
 *   MiB to read. Each PDF is read in a process of its own, and at most four are read at once.
 *
 * **`timer`** takes `seconds`, or `at` as an ISO 8601 time with an offset, and an optional `note`. The time counts from
 * when the call was stored, so a restart does not move the deadline.
 */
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
