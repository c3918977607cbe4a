import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../../base/errors.js';
import { OWN_LOOPBACK } from '../../../codex/process/sandbox.js';
import { MAX_DELAY_MS, type Tool, tool } from '../../tool.js';
import { attempt } from '../disk.js';
import type { Workspace } from '../workspace.js';
import { type CommandSetting, runCommand, SHELL } from './command.js';
import { Output } from './output.js';
import { Watch } from './watch.js';

/** Linux takes no single argument over 128 KiB. */
const MAX_COMMAND_BYTES = 100_000;

const Pattern = z
  .string()
  .min(1)
  .max(1_000)
  .superRefine((pattern, context) => {
    try {
      new RegExp(pattern);
    } catch (error) {
      context.addIssue(messageOf(error));
    }
  });

const Input = z.strictObject({
  command: z
    .string()
    .min(1)
    .refine((command) => !command.includes('\0'), 'a command cannot hold a NUL character')
    .refine((command) => Buffer.byteLength(command) <= MAX_COMMAND_BYTES, `over ${MAX_COMMAND_BYTES} bytes`),
  workdir: z.string().max(4096).optional().describe('The folder to run in, inside the workspace.'),
  pattern: Pattern.optional().describe(
    'Only for a command that keeps running, such as a server: a JavaScript regular expression, such as ' +
      '"listening|ERROR". Each output line that matches wakes you early, and the command goes on. It filters nothing.',
  ),
  timeout_seconds: z
    .number()
    .positive()
    .max(Math.floor(MAX_DELAY_MS / 1000))
    .optional()
    .describe('No limit by default.'),
  unsandboxed: z.boolean().optional().describe('Run outside the sandbox. The user is asked first.'),
});

const NETWORK = OWN_LOOPBACK
  ? 'and has no network but a loopback of its own: a server that it starts can be reached by that same command, not ' +
    'by another or by the user.'
  : 'and can neither connect to nor listen on any socket.';

const UNSANDBOXED =
  'This command runs outside the sandbox. It can read, change or delete any file that the account running Meanwhile ' +
  'can, and use the network.';

export function shellTool(setting: CommandSetting): Tool {
  return tool({
    name: 'shell',
    description:
      `Run a ${basename(SHELL[0])} command in the workspace, ${setting.workspace.root}, with no stdin. ` +
      'You get its output and exit code when it ends. Whatever it started ends with it, so keep servers and long ' +
      'jobs in the foreground. It is sandboxed: it can write only to the workspace (not .git) and its own $TMPDIR, ' +
      `${NETWORK} If the sandbox is in the way, set unsandboxed.`,
    input: Input,
    graceMs: 1_000,
    approval: ({ unsandboxed }) => unsandboxed === true,
    preview: ({ unsandboxed }) => ({ text: unsandboxed ? UNSANDBOXED : undefined }),
    async run({ command, workdir, pattern, timeout_seconds: seconds, unsandboxed }, context) {
      // A command sees the files that the model wrote before calling it.
      const { workspace } = setting;
      const folder = await workspace.inOrder(context.signal, async () =>
        workdir ? folderAt(workspace, workdir) : undefined,
      );
      const output = new Output();
      const watch = pattern ? new Watch(pattern, context) : undefined;
      const ending = new AbortController();
      const end = () => ending.abort();
      const timer = seconds ? setTimeout(end, seconds * 1000) : undefined;
      context.signal.addEventListener('abort', end);
      try {
        context.signal.throwIfAborted();
        const code = await runCommand(setting, {
          command,
          folder,
          sandboxed: !unsandboxed,
          signal: ending.signal,
          onOutput(text, bytes) {
            output.add(text, bytes);
            context.show(output.latest);
            return watch?.add(text);
          },
        });
        context.signal.throwIfAborted();
        const cutShort = ending.signal.aborted ? `Timed out after ${seconds} s.` : 'Ended by a signal.';
        const result = [code === undefined ? cutShort : `Exit code ${code}.`, output.text].filter(Boolean).join('\n');
        if (code !== 0) throw new Error(result);
        return result;
      } finally {
        clearTimeout(timer);
        await watch?.close();
      }
    },
  });
}

function folderAt(workspace: Workspace, path: string): Promise<string> {
  return attempt('run in', path, async () => {
    const folder = join(workspace.root, ...(await workspace.find(path, 'read')).names);
    if (!(await stat(folder)).isDirectory()) throw new Error('It is not a folder.');
    return folder;
  });
}
