import type { Context } from '../../base/context.js';
import { notFound } from '../../store/store.js';
import type { AgentDefinition } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import { CloseArguments } from '../options.js';
import type { Assembly } from './assembly.js';

/** What the command's hosts do with a runtime, beyond its public interface. Several of them can share one store. */
export class Hosting {
  readonly #parts: Assembly;
  readonly #open: () => Environment;

  /** `open` throws once the runtime is closing. */
  constructor(parts: Assembly, open: () => Environment) {
    this.#parts = parts;
    this.#open = open;
  }

  /** Like `resumeAll`, but from then on it takes over no work of a conversation for whose context `leaves` holds. */
  resumeAllThenLeave(leaves: (context: Context) => boolean): Promise<string[]> {
    this.#open();
    const { router, scheduleLoop } = this.#parts;
    return router.resumeAll(({ control }) => leaves(control.settings.context)).finally(() => scheduleLoop.fireAll());
  }

  /** In place of `resumeAll`, for a process that runs one conversation: fires the schedules that send to it. */
  fireSchedulesOf(id: string): void {
    this.#open();
    this.#parts.scheduleLoop.fireFor(id);
  }

  /** For a host whose agents come and go while it runs. Throws if the runtime has another agent of this name. */
  addAgent(definition: AgentDefinition): void {
    this.#open().agents.add(definition);
  }

  /** None of its conversations is loaded from now on. Unload those that are, before this. */
  removeAgent(name: string): void {
    this.#parts.env.agents.remove(name);
  }

  /** Whether this agent is known not to have the tool here, as when its MCP server was left out. */
  lacksTool(agent: string, name: string): boolean {
    const known = this.#parts.env.agents.find(agent);
    return known !== undefined && !known.toolsFor && !known.tools.find(name);
  }

  /** Like a conversation's own `close`, with its descendants. */
  async unloadTree(id: string): Promise<void> {
    await this.#parts.tree.unload(id, CloseArguments.parse({}).drainMs);
  }

  /** Whether another runtime runs the conversation just now. */
  async isOwnedElsewhere(id: string): Promise<boolean> {
    const { actors } = this.#parts;
    const wasHere = actors.has(id);
    const description = await this.#open().store.describe(id);
    if (!description) throw notFound(id);
    return description.owned && !wasHere && !actors.has(id);
  }
}
