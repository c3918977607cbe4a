import { MeanwhileError } from '../../base/errors.js';
import { ToolRegistry } from '../../tools/registry.js';
import type { Tool } from '../../tools/tool.js';
import type { Agent, AgentDefinition } from './agent.js';
import { checkAgent, DEFAULT_AGENT, SUBAGENT } from './agent.js';

/** The tools that every agent has. A user's tool may take the name of a `replaceable` one. */
export interface BuiltinTools {
  readonly reserved: readonly Tool[];
  readonly replaceable: readonly Tool[];
}

/** The agents of a runtime or a worker: those that it was given, and their sub-agents. */
export class Agents {
  /** The agent of a new conversation that names none. */
  readonly first: string;
  /** Those that it was given, without the ones that are only sub-agents. */
  readonly given: readonly AgentDefinition[];
  readonly #builtins: BuiltinTools;
  readonly #known = new Map<string, { definition: AgentDefinition; agent: Agent }>();

  constructor(definitions: readonly AgentDefinition[], builtins: BuiltinTools = { reserved: [], replaceable: [] }) {
    this.#builtins = builtins;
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
    const tools = new ToolRegistry(
      [...(definition.tools ?? []), ...this.#builtins.reserved],
      this.#builtins.replaceable,
    );
    this.#known.set(definition.name, { definition, agent: { ...definition, tools } });
    for (const { tool } of tools.current().values()) if (SUBAGENT in tool) this.add(tool[SUBAGENT] as AgentDefinition);
  }

  find(name: string): Agent | undefined {
    return this.#known.get(name)?.agent;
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

/** `defaults` are the options of the agent `default`, which exists if any of them is given or there is no other. */
export function withDefaultAgent(
  defaults: Omit<AgentDefinition, 'name'>,
  agents: readonly AgentDefinition[] = [],
): readonly AgentDefinition[] {
  const wanted = agents.length === 0 || Object.values(defaults).some((value) => value !== undefined);
  return wanted ? [{ name: DEFAULT_AGENT, ...defaults }, ...agents] : agents;
}
