import { MeanwhileError } from '../../base/errors.js';
import type { Origin } from '../../store/store.js';
import { ToolRegistry } from '../../tools/registry.js';
import type { Agent, AgentDefinition } from './agent.js';
import { checkAgent, DEFAULT_AGENT } from './agent.js';
import { REPLACEABLE_TOOLS, RESERVED_TOOLS } from './builtins.js';
import { subagentOf } from './privileged.js';

/** The agents of a runtime or a worker: those that it was given, and their sub-agents. */
export class Agents {
  /** The agent of a new conversation that names none. */
  readonly first: string;
  /** Those that it was given, without the ones that are only sub-agents. */
  readonly given: readonly AgentDefinition[];
  readonly #known = new Map<string, { definition: AgentDefinition; agent: Agent }>();

  constructor(definitions: readonly AgentDefinition[]) {
    for (const definition of definitions) this.add(definition);
    this.given = [...new Set(definitions)];
    this.first = definitions[0]?.name ?? DEFAULT_AGENT;
  }

  get names(): string[] {
    return [...this.#known.keys()];
  }

  /** Does nothing for a definition that it has already. Throws for another of the same name. */
  add(definition: AgentDefinition): void {
    checkAgent(definition);
    const known = this.#known.get(definition.name);
    if (known?.definition === definition) return;
    if (known)
      throw new MeanwhileError('invalid_argument', `There are two agents named ${JSON.stringify(definition.name)}.`);
    const tools = new ToolRegistry([...(definition.tools ?? []), ...RESERVED_TOOLS], REPLACEABLE_TOOLS);
    this.#known.set(definition.name, { definition, agent: { ...definition, tools } });
    for (const subagent of subagentsIn(tools)) this.add(subagent);
  }

  find(name: string): Agent | undefined {
    return this.#known.get(name)?.agent;
  }

  /** Whether this runtime may own the conversation: it has its agent, or that of its root conversation. */
  canRun({ agent, rootAgent }: Origin): boolean {
    return this.#known.has(agent) || (rootAgent !== undefined && this.#known.has(rootAgent));
  }

  /** The agent that runs a conversation, or a stand-in for a sub-agent that is gone. Throws `unknown_agent` unless `canRun`. */
  of(origin: Origin): Agent {
    const name = origin.agent;
    if (this.#known.has(name) || !this.canRun(origin)) return this.get(name);
    // A source of tools can offer a sub-agent that was not there when the runtime opened.
    const offered = [...this.#known.values()].flatMap(({ agent }) => subagentsIn(agent.tools));
    for (const subagent of offered) if (!this.#known.has(subagent.name)) this.add(subagent);
    const message = `Its agent ${JSON.stringify(name)} no longer exists. Give the task to another.`;
    return this.find(name) ?? { name, tools: new ToolRegistry([]), missing: { code: 'unknown_agent', message } };
  }

  /** Throws `unknown_agent`. */
  get(name: string): Agent {
    const agent = this.find(name);
    if (agent) return agent;
    throw new MeanwhileError(
      'unknown_agent',
      `There is no agent ${JSON.stringify(name)} here. This runtime has: ${this.names.join(', ')}.`,
    );
  }
}

function subagentsIn(tools: ToolRegistry): AgentDefinition[] {
  return [...tools.current().values()].flatMap(({ tool }) => subagentOf<AgentDefinition>(tool) ?? []);
}

/** `defaults` are the options of the agent `default`, which exists if any of them is given or there is no other. */
export function withDefaultAgent(
  defaults: Omit<AgentDefinition, 'name'>,
  agents: readonly AgentDefinition[] = [],
): readonly AgentDefinition[] {
  const wanted = agents.length === 0 || Object.values(defaults).some((value) => value !== undefined);
  return wanted ? [{ name: DEFAULT_AGENT, ...defaults }, ...agents] : agents;
}
