import { basename } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../../base/errors.js';
import { MAX_DELAY_MS, type Tool, tool } from '../../tool.js';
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

export function shellTool(setting: CommandSetting): Tool {
  return tool({
    name: 'shell',
    description:
      `Run a ${basename(SHELL[0])} command in the workspace, ${setting.workspace.root}, with no stdin. ` +
      'You get its output and exit code when it ends. Whatever it started ends with it, so keep servers and long ' +
      'jobs in the foreground. It is sandboxed: it can write only to the workspace (not .git) and its own $TMPDIR, ' +
      'and can neither connect to nor listen on any socket. A Node program that another starts with pipes, as in ' +
      '`node --test`, prints nothing there; run the file directly. If the sandbox is in the way, set unsandboxed.',
    input: Input,
    graceMs: 1_000,
    approval: ({ unsandboxed }) => unsandboxed === true,
    async run({ command, pattern, timeout_seconds: seconds, unsandboxed }, context) {
      // A command sees the files that the model wrote before calling it.
      await setting.workspace.inTurn(context.signal, async () => {});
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
          sandboxed: !unsandboxed,
          signal: ending.signal,
          onOutput(text) {
            output.add(text);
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
