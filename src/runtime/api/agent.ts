import { z } from 'zod';
import { MeanwhileError } from '../../base/errors.js';
import type { Tool } from '../../tools/tool.js';
import { tool } from '../../tools/tool.js';
import type { AgentDefinition, StartChild } from '../agents/agent.js';
import { checkAgent, START_CHILD, SUBAGENT } from '../agents/agent.js';

const AGENT = Symbol.for('meanwhile.agent');

const Task = z.strictObject({
  task: z.string().min(1).describe('All that it needs to know. It sees nothing of this conversation.'),
  conversation: z.string().optional().describe('To continue an earlier conversation with it: the ID in that result.'),
});

/** Defines an agent. Throws at once if a field is wrong. Its tools are checked by `open`, so that it can list itself among them. */
export function agent(definition: AgentDefinition): AgentDefinition {
  checkAgent(definition);
  return Object.assign({ [AGENT]: true }, definition);
}

/** Whether `agent` made it. */
export function isAgent(value: unknown): value is AgentDefinition {
  return AGENT in Object(value);
}

/** A tool that gives a task to a child conversation of that agent. Its result is the child's last words, with the child's ID. */
export function subagent(definition: AgentDefinition): Tool<z.infer<typeof Task>> {
  checkAgent(definition);
  const made = tool({
    name: definition.name,
    description: `Give a task to another agent, and get its answer. ${definition.description ?? ''}`.trim(),
    input: Task,
    rerun: true,
    run(input, context) {
      const start = (context as { [START_CHILD]?: StartChild })[START_CHILD];
      if (!start)
        throw new MeanwhileError('invalid_tool', "A sub-agent's tool can run only in a runtime, and not on a worker.");
      return start({ ...input, agent: definition });
    },
  });
  return Object.assign(made, { [SUBAGENT]: definition });
}
