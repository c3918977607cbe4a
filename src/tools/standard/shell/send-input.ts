import { z } from 'zod';
import type { FileContext } from '../../file-versions.js';
import { keysOf, type TerminalLookup, TypedText } from '../../terminals.js';
import { type Tool, type ToolContext, tool } from '../../tool.js';

const Input = z.strictObject({
  call: z.union([z.int(), z.string()]).describe("The command's box number."),
  text: TypedText.describe('"\\u0003" is Ctrl+C, "\\u0004" ends the input, and "\\u001b[B" is Down.'),
  enter: z.boolean().optional().describe('False types the text with no Enter after it.'),
});

/** The command that each input which awaits approval is for. */
const commands = new WeakMap<object, string>();

export const sendInputTool: Tool = tool({
  name: 'send_input',
  description: 'Type a line into an interactive command. Its next prompt, or its end, wakes you.',
  input: Input,
  approval(input, { terminalOf }: Pick<ToolContext, 'context'> & TerminalLookup) {
    const terminal = terminalOf?.(input.call);
    if (terminal?.hasPermissions) commands.set(input, terminal.command);
    return terminal?.hasPermissions === true;
  },
  preview: (input) => ({
    text: `This text is typed into a command that was allowed more than the sandbox gives, and can direct it:\n${commands.get(input) ?? ''}`,
  }),
  run({ call, text, enter }, { terminals }: FileContext) {
    if (!terminals) throw new Error('Nothing was typed: a worker has no interactive commands.');
    terminals.type(call, keysOf(text, enter));
    return 'Typed.';
  },
});
