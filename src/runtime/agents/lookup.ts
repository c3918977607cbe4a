// Finds the agent that runs one conversation. What a `tools` function returns may belong to one tenant, its sub-agents too.
// So none of it is kept in the runtime's `Agents`, and a child gets such a sub-agent by calling its parent's function.
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { Control } from '../../domain/control.js';
import type { RemoteCall } from '../../store/cluster.js';
import { ancestorsOf } from '../../store/pages.js';
import type { Description, Store } from '../../store/store.js';
import type { ToolRegistry } from '../../tools/registry.js';
import type { Tool } from '../../tools/tool.js';
import type { Environment } from '../environment.js';
import type { Agent, Hooks, ToolList } from './agent.js';
import { callAgentFunction, type FunctionCall } from './agent-functions.js';
import { type Agents, registryOf, subagentsIn } from './agents.js';

/** A conversation's place in its tree, which never changes. */
export interface Lineage extends Pick<Description, 'id' | 'agent' | 'rootAgent'> {
  /** From the root down. */
  readonly ancestors: readonly Pick<Description, 'id' | 'agent'>[];
  readonly hookedBy: readonly string[];
}

export async function lineageOf(
  store: Store,
  { id, agent, rootAgent, parent }: Pick<Description, 'id' | 'agent' | 'rootAgent' | 'parent'>,
  hookedBy: readonly string[] = [],
): Promise<Lineage> {
  const ancestors = parent === undefined ? [] : await ancestorsOf(store, parent);
  return { id, agent, rootAgent, hookedBy, ancestors: ancestors.map(({ id, agent }) => ({ id, agent })).reverse() };
}

/** The conversation's agent, as far as that is known without calling a function. If more is needed, it has `needsLookUp`. */
export function knownAgent(agents: Agents, lineage: Lineage): Agent {
  if (!offererOf(agents, lineage)) {
    const agent = withHooks(agents, lineage);
    return agent.toolsFor ? { ...agent, needsLookUp: true } : agent;
  }
  const above = namesAbove(agents, lineage).filter((name) => agents.find(name));
  return { ...agents.below(above, agents.withoutTools(lineage.agent)), needsLookUp: true };
}

/** The conversation's agent, with its tools for this context. Rejects with `tools_failed`. */
export async function lookUpAgent(
  agents: Agents,
  lineage: Lineage,
  call: Omit<FunctionCall, 'conversationId'>,
): Promise<Agent> {
  const known = await agentsOf(agents, lineage, call);
  const agent = withHooks(known, lineage);
  const tools = await toolsOf(agent, { ...call, conversationId: lineage.id });
  const offeredBy = agents.find(agent.name) ? agent.name : offererOf(agents, lineage);
  return { ...agent, tools, lookedUp: { context: call.context, agents: known, offeredBy } };
}

/** Like `lookUpAgent`, for a caller that needs its hooks or its model, and not its tools. */
export async function lookUpDefinition(
  agents: Agents,
  lineage: Lineage,
  call: Omit<FunctionCall, 'conversationId'>,
): Promise<Agent> {
  return withHooks(await agentsOf(agents, lineage, call), lineage);
}

/**
 * The hooks of a conversation, for a caller that does not own it. A function is called only if it names an agent that has a
 * hook or a budget. Rejects with `tools_failed`.
 */
export async function lookUpHooks(
  env: Environment,
  conversation: Pick<Description, 'id' | 'agent' | 'rootAgent' | 'parent'>,
  { hookedBy = [], settings }: Control,
  signal: AbortSignal = new AbortController().signal,
): Promise<Hooks> {
  const { agents, store } = env;
  if (hookedBy.every((name) => agents.find(name))) return agents.below(hookedBy, agents.of(conversation)).hooks;
  const lineage = await lineageOf(store, conversation, hookedBy);
  return (await lookUpDefinition(agents, lineage, { env, context: settings.context, signal })).hooks;
}

/** For a tool that only a function gives: what a worker must have in order to find it. */
export function offerOf(agents: Agents, { name, lookedUp }: Agent, tool: Tool): RemoteCall['offer'] {
  const isListed = agents.find(name)?.tools.find(tool.name) === tool;
  return lookedUp?.offeredBy === undefined || isListed
    ? undefined
    : { by: lookedUp.offeredBy, rerun: tool.rerun === true };
}

/** If the conversation needs an agent that only a function can name: the nearest agent above it that has such a function. */
function offererOf(agents: Agents, { agent, hookedBy, ancestors }: Lineage): string | undefined {
  if ([agent, ...hookedBy].every((name) => agents.find(name))) return undefined;
  return ancestors.findLast((each) => agents.find(each.agent)?.toolsFor)?.agent;
}

/** The runtime's agents, and those that functions name on the way down to this conversation. */
async function agentsOf(agents: Agents, lineage: Lineage, call: Omit<FunctionCall, 'conversationId'>): Promise<Agents> {
  let known = agents;
  for (const [depth, parent] of offererOf(agents, lineage) ? lineage.ancestors.entries() : []) {
    const name = (lineage.ancestors[depth + 1] ?? lineage).agent;
    const offerer = known.find(parent.agent);
    if (known.find(name) || !offerer) continue;
    // It is given the child's context, since the parent may have moved to another tenant.
    const tools = await toolsOf(offerer, { ...call, conversationId: parent.id });
    const definition = subagentsIn(tools).find((subagent) => subagent.name === name);
    try {
      if (definition) known = known.with(definition);
    } catch (cause) {
      const problem = `The sub-agent ${JSON.stringify(name)} is not valid: ${messageOf(cause)}`;
      throw new MeanwhileError('tools_failed', problem, { cause });
    }
  }
  return known;
}

async function toolsOf(agent: Agent, call: FunctionCall): Promise<ToolRegistry> {
  const { name, tools, toolsFor } = agent;
  if (!toolsFor) return tools;
  const check = (given: ToolList | undefined) => {
    if (!given) throw new Error('the function must return an array');
    return registryOf(given, agent);
  };
  return callAgentFunction(call, { agent: name, part: 'tools', run: toolsFor, check });
}

function withHooks(agents: Agents, lineage: Lineage): Agent {
  return agents.below(namesAbove(agents, lineage), agents.of(lineage));
}

function namesAbove(agents: Agents, { ancestors, hookedBy }: Lineage): string[] {
  return [...ancestors.map(({ agent }) => agent).filter((name) => agents.find(name)), ...hookedBy];
}
