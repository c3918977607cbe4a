import { stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../../base/errors.js';
import { OWN_LOOPBACK } from '../../../codex/process/sandbox.js';
import type { FileContext } from '../../file-versions.js';
import { type Details, withDetails } from '../../outcome.js';
import { MAX_DELAY_MS, type Tool, tool } from '../../tool.js';
import { attempt } from '../disk.js';
import type { Workspace } from '../workspace.js';
import { type CommandSetting, runCommand, SHELL } from './command.js';
import { interact } from './interaction.js';
import { Output } from './output.js';
import { type PermissionFields, permissionsOf, SANDBOX_PERMISSIONS } from './permissions.js';
import { loopbackNote, promptNote, refusalNote, unstagedNote } from './refusal.js';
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
  interactive: z
    .boolean()
    .optional()
    .describe('For a command that may ask something: it gets a terminal, and a prompt wakes you.'),
  timeout_seconds: z
    .number()
    .positive()
    .max(Math.floor(MAX_DELAY_MS / 1000))
    .optional()
    .describe('No limit by default.'),
  write: z.boolean().optional().describe('Let it change the workspace.'),
  git: z
    .boolean()
    .optional()
    .describe('Let it write to the repository, as a commit does, but not to its settings or hooks.'),
  network: z
    .boolean()
    .optional()
    .describe(
      "Put it on the user's network in place of that loopback: to download, or to serve to the user's browser.",
    ),
  unsandboxed: z.boolean().optional().describe('Run outside the sandbox.'),
  reason: z.string().max(500).optional().describe('Why it needs what it asks for. The user reads this.'),
});

const NETWORK = OWN_LOOPBACK
  ? "and has no network but a loopback that this conversation's commands share, so a server that one runs answers the others."
  : 'and can neither connect to nor listen on any socket.';

const UNSANDBOXED =
  'This command runs outside the sandbox. It can read, change or delete any file that the account running Meanwhile ' +
  'can, and use the network.';

const MEANINGS: Record<(typeof SANDBOX_PERMISSIONS)[number], string> = {
  write: 'This command can change or delete files in the workspace.',
  git: "This command can change or delete the repository's commits, branches and index, but not its hooks or settings.",
  network: "This command can use the network, including this machine's ports, and send whatever it can read.",
};

/** What the user is asked to allow. */
function meaningOf(input: PermissionFields): string {
  if (input.unsandboxed) return UNSANDBOXED;
  const meanings = SANDBOX_PERMISSIONS.filter((name) => input[name]).map((name) => MEANINGS[name]);
  return [...meanings, 'It stays in the sandbox.'].join(' ');
}

/** With `approveChanges`, the workspace is read-only for a command that has not been approved. */
export function shellTool(setting: CommandSetting, approveChanges: boolean): Tool {
  const writable = approveChanges
    ? '$TMPDIR and caches, and with write to the workspace (not .git)'
    : 'the workspace (not .git), $TMPDIR and caches';
  const offered = [...(approveChanges ? ['write'] : []), 'git', ...(OWN_LOOPBACK ? ['network'] : [])];
  const left = SANDBOX_PERMISSIONS.filter((name) => !offered.includes(name));
  return tool({
    name: 'shell',
    description:
      `Run a ${basename(SHELL[0])} command in the workspace, ${setting.workspace.root}, with no stdin unless interactive. ` +
      'You get its output and exit code when it ends. Whatever it started ends with it, so keep servers and long ' +
      `jobs in the foreground. It is sandboxed: it can write only to ${writable}, sees only toolchains in the home, ` +
      `${NETWORK} If it needs more, set the least of ${offered.join(', ')} and unsandboxed, with a reason. ` +
      'The user is asked first.',
    input: Input.omit(Object.fromEntries(left.map((name) => [name, true])) as Record<never, true>) as typeof Input,
    output: z.object({ exitCode: z.number(), output: z.string() }),
    graceMs: 1_000,
    approval: (input) => permissionsOf(input).length > 0,
    preview: (input) => ({ text: meaningOf(input) }),
    async run(input, context: FileContext) {
      const { command, workdir, pattern, timeout_seconds: seconds, unsandboxed, git, network } = input;
      const writes = !approveChanges || input.write === true;
      // A command sees the files that the model wrote before calling it.
      const { workspace } = setting;
      const folder = await workspace.inOrder(context.signal, async () =>
        workdir ? folderAt(workspace, workdir) : undefined,
      );
      const output = new Output(context.script?.resultChars, context.redact);
      // Through a pipe, a program writes in blocks. One can end in the middle of a secret, which `redact` would not know.
      const hidesUnfinishedLine = context.redact !== undefined && !input.interactive;
      const notes: string[] = [];
      const onOutput = (text: string, bytes: number) => {
        output.add(text, bytes);
        context.show(hidesUnfinishedLine ? finishedLines(output.latest) : output.latest);
        return watch?.add(text);
      };
      const hasPermissions = permissionsOf(input).length > 0;
      const interaction = input.interactive ? interact(context, { command, hasPermissions }, onOutput) : undefined;
      const watch = pattern ? new Watch(pattern, context, hidesUnfinishedLine) : undefined;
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
          writes,
          git,
          network,
          sandboxFolder: context.sandboxFolder,
          onUnstaged: (paths) => notes.push(unstagedNote(workspace.root, paths)),
          signal: ending.signal,
          onOutput: interaction?.onOutput ?? onOutput,
          onTerminal: interaction?.onTerminal,
        }).finally(interaction?.close);
        context.signal.throwIfAborted();
        const cutShort = ending.signal.aborted ? `Timed out after ${seconds} s.` : 'Ended by a signal.';
        if (!unsandboxed) notes.push(...refusalNote(workspace.access, output.text, { writes, git, network }));
        if (code) notes.push(...loopbackNote(command, output.text, code, unsandboxed || network));
        if (!interaction) notes.push(...promptNote(output.text, code));
        const kept = (all: string) => (hidesUnfinishedLine && code === undefined ? finishedLines(all) : all);
        const text = kept(output.text);
        const told = notes.length > 0 ? [text.trimEnd(), ...notes] : [text];
        const result = [code === undefined ? cutShort : `Exit code ${code}.`, ...told].filter(Boolean).join('\n');
        const details =
          code === undefined ? ({ ending: ending.signal.aborted ? 'timed_out' : 'unknown' } as const) : {};
        if (context.script) return valueForScript(code, output.whole && kept(output.whole), result, details);
        if (code !== 0) throw withDetails(new Error(result), details);
        return result;
      } finally {
        clearTimeout(timer);
        await watch?.close();
      }
    },
  });
}

function finishedLines(text: string): string {
  return text.slice(0, text.lastIndexOf('\n') + 1);
}

/** `result` is what the model would have read. */
function valueForScript(exitCode: number | undefined, output: string | undefined, result: string, details: Details) {
  if (output === undefined) {
    const ending = exitCode === undefined ? 'was cut short' : `ended with exit code ${exitCode}`;
    const problem = `The command ${ending}, but its output is over the limit resultChars. Filter it, or send it to a file.`;
    throw withDetails(new Error(problem), exitCode === 0 ? { dropped: true } : details);
  }
  const value = { exitCode: exitCode ?? null, output };
  if (exitCode !== 0) throw withDetails(new Error(result), { ...details, value: JSON.stringify(value) });
  return value;
}

function folderAt(workspace: Workspace, path: string): Promise<string> {
  return attempt('run in', path, async () => {
    const folder = join(workspace.root, ...(await workspace.find(path, 'read')).names);
    if (!(await stat(folder)).isDirectory()) throw new Error('It is not a folder.');
    return folder;
  });
}
