import { MeanwhileError } from '../../base/errors.js';
import type { Origin } from '../../store/store.js';
import { isSource, ToolRegistry } from '../../tools/registry.js';
import type { Agent, AgentDefinition, Hooks, Redact, ToolList } from './agent.js';
import { checkAgent, DEFAULT_AGENT } from './agent.js';
import { findTools, REPLACEABLE_TOOLS, RESERVED_TOOLS } from './builtins.js';
import { subagentOf } from './privileged.js';
import { scriptTool } from './script-tool.js';

/** The agents of a runtime or a worker: those that it was given, and their sub-agents. */
export class Agents {
  /** The agent of a new conversation that names none. */
  readonly first: string;
  /** Those that it was given, without the ones that are only sub-agents. */
  readonly given: readonly AgentDefinition[];
  readonly #known = new Map<string, { definition: AgentDefinition; agent: Agent }>();

  readonly #redact: Redact | undefined;

  /** `redact` applies to them all. */
  constructor(definitions: readonly AgentDefinition[], redact?: Redact) {
    this.#redact = redact;
    for (const definition of definitions) this.add(definition);
    this.given = [...new Set(definitions)];
    this.first = definitions[0]?.name ?? DEFAULT_AGENT;
  }

  get names(): string[] {
    return [...this.#known.keys()];
  }

  /** Does nothing for a definition that it has already. Throws for another of the same name. */
  add(definition: AgentDefinition): void {
    if (this.has(definition)) return;
    const { tools: given = [], ...rest } = definition;
    const tools = registryOf(typeof given === 'function' ? [] : given, definition);
    this.#known.set(definition.name, {
      definition,
      agent: { ...rest, tools, toolsFor: toolsForOf(definition), hooks: this.#hooksOf([], definition) },
    });
    for (const subagent of subagentsIn(tools)) this.add(subagent);
  }

  /** Its sub-agents stay, as other agents may have them too. */
  remove(name: string): void {
    this.#known.delete(name);
  }

  /** Throws if it has another definition of the same name. */
  has(definition: AgentDefinition): boolean {
    checkAgent(definition);
    const known = this.#known.get(definition.name);
    if (!known || known.definition === definition) return known !== undefined;
    throw new MeanwhileError('invalid_argument', `There are two agents named ${JSON.stringify(definition.name)}.`);
  }

  /** A copy that has this definition too. */
  with(definition: AgentDefinition): Agents {
    const copy = new Agents([], this.#redact);
    for (const [name, known] of this.#known) copy.#known.set(name, known);
    copy.add(definition);
    return copy;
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
    return this.find(name) ?? this.#standIn(name, message);
  }

  /** Those of these agents that have a hook, or are not here to be asked. */
  hooked(names: readonly string[]): string[] {
    return [...new Set(names)].filter((name) => hasHooks(this.find(name)));
  }

  /** The agent as it runs below these others, with their hooks. If one of them is not here, it is a stand-in. */
  below(names: readonly string[], agent: Agent): Agent {
    const above = this.hooked(names);
    if (above.length === 0) return agent;
    const absent = above.find((name) => !this.#known.has(name));
    if (absent === undefined) return { ...agent, hooks: this.#hooksOf(above, agent) };
    if (agent.missing) return agent;
    return this.#standIn(
      agent.name,
      `It must run with the hooks and the budget of the agent ${JSON.stringify(absent)}, which is not here.`,
    );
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

  /** An agent that has only a name, and the runtime's hooks. */
  withoutTools(name: string): Agent {
    return { name, tools: new ToolRegistry([]), hooks: this.#hooksOf([], {}) };
  }

  #standIn(name: string, message: string): Agent {
    return { ...this.withoutTools(name), missing: { code: 'unknown_agent', message } };
  }

  /** A function that several of them share is used once. */
  #hooksOf(above: readonly string[], own: Pick<AgentDefinition, 'wrapCall' | 'redact'>): Hooks {
    const line = [...above.map((name) => this.get(name)), own];
    const wrappers = new Map(
      line.flatMap((each) => (each.wrapCall ? [[each.wrapCall, each.wrapCall.bind(each)]] : [])),
    );
    const redacts = [this.#redact, ...line.map(({ redact }) => redact)].flatMap((redact) => redact ?? []);
    return { wrapCalls: [...wrappers.values()], redacts: [...new Set(redacts)].reverse(), above };
  }
}

/** An agent that is not here may have one. */
function hasHooks(agent: Pick<AgentDefinition, 'wrapCall' | 'redact'> | undefined): boolean {
  return !agent || Boolean(agent.wrapCall ?? agent.redact);
}

/** Whether a process needs this agent in order to run a conversation below it. */
export function isNeededBelow(agent: Pick<AgentDefinition, 'wrapCall' | 'redact' | 'budget'> | undefined): boolean {
  return hasHooks(agent) || agent?.budget !== undefined;
}

/** An agent's own tools, and the built-in ones. Throws `invalid_tool`. */
export function registryOf(own: ToolList, { scripts }: Pick<AgentDefinition, 'scripts'>): ToolRegistry {
  const defaults = [
    ...REPLACEABLE_TOOLS,
    ...(own.some(isSource) ? [findTools] : []),
    ...(own.length > 0 && scripts !== false ? [scriptTool] : []),
  ];
  return new ToolRegistry([...own, ...RESERVED_TOOLS], defaults);
}

function toolsForOf({ tools = [] }: AgentDefinition): Agent['toolsFor'] {
  if (typeof tools !== 'function' && !tools.some((entry) => isSource(entry) && entry.forConversation)) return undefined;
  return async (conversation) => {
    const given: unknown = typeof tools === 'function' ? await tools(conversation) : tools;
    if (!Array.isArray(given)) return undefined;
    return Promise.all(
      (given as ToolList).map((entry) => (isSource(entry) && entry.forConversation?.(conversation)) || entry),
    );
  };
}

export function subagentsIn(tools: ToolRegistry): AgentDefinition[] {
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
