import { z } from 'zod';
import { type Tool, tool } from '../../tools/tool.js';
import type { Agent } from './agent.js';
import { privileged, privilegesOf } from './privileged.js';

const DESCRIPTION = `Run the body of an async JavaScript function. Prefer it when code can choose the next call, or boil results down; use a list when you must read each result.
await tools.NAME(input) gives the tool's value, or throws (a failed command's is in error.value). Promise.all runs calls at once. You read only what it returns or gives to text() or image(). It has sleep(ms) and notify(text), which wakes you, but no files or network. It may wait for days.`;

/** An agent that has tools has this one too, unless it sets `scripts: false` or has its own of that name. */
export const scriptTool: Tool = privileged(
  tool({
    name: 'script',
    description: DESCRIPTION,
    input: z.strictObject({
      code: z.string(),
      reuse: z.int().optional().describe('The box of an ended script, whose successful calls answer equal ones here.'),
    }),
    rerun: true,
    run: (input, context) => privilegesOf(context).startScript(input),
  }),
);

export function isScriptTool(name: string, { tools }: Agent): boolean {
  return name === scriptTool.name && tools.find(name) === scriptTool;
}
