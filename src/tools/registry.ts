import { MeanwhileError, messageOf } from '../base/errors.js';
import { inspectJson, unquoted } from '../base/json-text.js';
import type { Call } from '../state/values.js';
import { catalogueOf, FIND_TOOLS } from './catalogue.js';
import { searchTools } from './search.js';
import { type CompiledTool, compileTool, type Tool, type ToolSource } from './tool.js';

/** A call that may run, or the text that tells the model how to mend it. `cause` says to a person what does not fit. */
export type CheckedCall =
  { readonly tool: Tool; readonly input: unknown } | { readonly problem: string; readonly cause?: string };

/** How many names the refusal of an unknown one offers. */
const NEAREST_NAMES = 5;

/** The tools of an agent: the fixed ones, and whatever its sources offer at the moment. */
export class ToolRegistry {
  readonly #fixed = new Map<string, CompiledTool>();
  readonly #sources: ToolSource[] = [];
  readonly #builtInFinder: CompiledTool | undefined;

  /** Throws `invalid_tool` for a bad definition, and for two tools of one name. `defaults` give way to `entries`. */
  constructor(entries: readonly (Tool | ToolSource)[], defaults: readonly Tool[] = []) {
    const names = new Set<string>();
    for (const entry of entries) {
      if (isSource(entry)) this.#sources.push(entry);
      for (const compiled of (isSource(entry) ? entry.tools() : [entry]).map(compileTool)) {
        const { name } = compiled.tool;
        if (names.has(name))
          throw new MeanwhileError('invalid_tool', `There are two tools named ${JSON.stringify(name)}.`);
        names.add(name);
        if (!isSource(entry)) this.#fixed.set(name, compiled);
      }
    }
    for (const tool of defaults) if (!names.has(tool.name)) this.#fixed.set(tool.name, compileTool(tool));
    this.#builtInFinder = names.has(FIND_TOOLS) ? undefined : this.#fixed.get(FIND_TOOLS);
  }

  /** A source cannot replace a tool that was there first, and one bad tool does not hide the others. */
  current(): ReadonlyMap<string, CompiledTool> {
    if (this.#sources.length === 0) return this.#fixed;
    return new Map([
      ...this.#fixed,
      ...this.#offers().flatMap((tools) => tools.map((each) => [each.tool.name, each] as const)),
    ]);
  }

  /** The tools as the instructions list them. */
  catalogue(): string {
    return catalogueOf([...this.#fixed.values()], this.#offers(), this.#builtInFinder);
  }

  /** What the sources say about their tools. A source that fails to say it does not stop the turn. */
  instructions(): string[] {
    return this.#sources.flatMap((source) => {
      const text: unknown = attempt(() => source.instructions?.());
      return typeof text === 'string' && text ? [text] : [];
    });
  }

  find(name: string): Tool | undefined {
    return this.#find(name)?.tool;
  }

  /** Never rejects. */
  async check({ name, arguments: written }: Call): Promise<CheckedCall> {
    const found = this.#find(name);
    const refuse = (...lines: string[]) => ({ problem: lines.join('\n') });
    try {
      if (!found) return refuse(await this.#unknown(name));
      const text = unquoted(written);
      const value: unknown = JSON.parse(text);
      const { inexactNumber } = inspectJson(text);
      if (inexactNumber) {
        const cause = `the number ${inexactNumber} would be rounded. Send it as a string if the tool takes one.`;
        return { ...refuse(`Nothing ran: ${cause}`), cause };
      }
      const checked = await found.schema.check(value);
      if ('value' in checked) return { tool: found.tool, input: checked.value };
      const refusal = refuse(
        `Nothing ran: the arguments do not fit ${name}. Correct them and call it again.`,
        ...checked.problems.map((problem) => `- ${problem}`),
        `Its signature: ${found.signature}`,
      );
      return { ...refusal, cause: checked.problems.join('; ') };
    } catch (error) {
      return refuse(`Nothing ran: the arguments could not be checked. ${messageOf(error)}`);
    }
  }

  #find(name: string): CompiledTool | undefined {
    let found = this.#fixed.get(name);
    for (const source of this.#sources) found ??= offerOf(source, name)[0];
    return found;
  }

  /** The tools of each source, without those whose names are taken. */
  #offers(): CompiledTool[][] {
    const taken = new Set(this.#fixed.keys());
    return this.#sources.map((source) =>
      offerOf(source).filter(({ tool }) => !taken.has(tool.name) && taken.add(tool.name)),
    );
  }

  async #unknown(name: string): Promise<string> {
    const tools = this.current();
    const nearest = await searchTools(tools, name);
    const names = (nearest.length > 0 ? nearest : [...tools.values()])
      .slice(0, NEAREST_NAMES)
      .map(({ tool }) => tool.name);
    const label = nearest.length > 0 ? 'The nearest names are' : 'Some that exist are';
    return `There is no tool named ${JSON.stringify(name)}. ${label}: ${names.join(', ')}.`;
  }
}

export function isSource(entry: Tool | ToolSource): entry is ToolSource {
  return typeof (entry as Partial<ToolSource> | null)?.tools === 'function';
}

/** The valid tools of a source; with `name`, only those that have it. */
function offerOf(source: ToolSource, name?: string): CompiledTool[] {
  const tools = attempt(() => [...source.tools()].filter((tool) => name === undefined || tool?.name === name)) ?? [];
  return tools.flatMap((tool) => attempt(() => compileTool(tool)) ?? []);
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
