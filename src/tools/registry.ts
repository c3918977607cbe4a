import { MeanwhileError, messageOf } from '../base/errors.js';
import { inspectJson, unquoted } from '../base/json-text.js';
import type { Call } from '../state/values.js';
import { type CompiledTool, compileTool, type Tool, type ToolSource } from './tool.js';

/** A call that may run, or the text that tells the model how to mend it. */
export type CheckedCall = { readonly tool: Tool; readonly input: unknown } | { readonly problem: string };

/** The tools of an agent: the fixed ones, and whatever its sources offer at the moment. */
export class ToolRegistry {
  readonly #fixed = new Map<string, CompiledTool>();
  readonly #sources: ToolSource[] = [];

  /** Throws `invalid_tool` for a bad definition, and for two tools of one name. `defaults` give way to `entries`. */
  constructor(entries: readonly (Tool | ToolSource)[], defaults: readonly Tool[] = []) {
    const names = new Set<string>();
    for (const entry of entries) {
      const isSource = typeof (entry as Partial<ToolSource> | null)?.tools === 'function';
      if (isSource) this.#sources.push(entry as ToolSource);
      for (const compiled of (isSource ? (entry as ToolSource).tools() : [entry as Tool]).map(compileTool)) {
        const { name } = compiled.tool;
        if (names.has(name))
          throw new MeanwhileError('invalid_tool', `There are two tools named ${JSON.stringify(name)}.`);
        names.add(name);
        if (!isSource) this.#fixed.set(name, compiled);
      }
    }
    for (const tool of defaults) if (!names.has(tool.name)) this.#fixed.set(tool.name, compileTool(tool));
  }

  /** A source cannot replace a tool that was there first, and one bad tool does not hide the others. */
  current(): ReadonlyMap<string, CompiledTool> {
    if (this.#sources.length === 0) return this.#fixed;
    const tools = new Map(this.#fixed);
    for (const source of this.#sources) {
      for (const tool of attempt(() => [...source.tools()]) ?? []) {
        const compiled = attempt(() => compileTool(tool));
        if (compiled && !tools.has(tool.name)) tools.set(tool.name, compiled);
      }
    }
    return tools;
  }

  /** What the sources say about their tools. A source that fails to say it does not stop the turn. */
  instructions(): string[] {
    return this.#sources.flatMap((source) => {
      const text: unknown = attempt(() => source.instructions?.());
      return typeof text === 'string' && text ? [text] : [];
    });
  }

  find(name: string): Tool | undefined {
    return (this.#fixed.get(name) ?? this.current().get(name))?.tool;
  }

  /** Never rejects. */
  async check({ name, arguments: written }: Call): Promise<CheckedCall> {
    const tools = this.current();
    const found = tools.get(name);
    const refuse = (...lines: string[]) => ({ problem: lines.join('\n') });
    if (!found)
      return refuse(`There is no tool named ${JSON.stringify(name)}. Use one of: ${[...tools.keys()].join(', ')}.`);
    try {
      const text = unquoted(written);
      const value: unknown = JSON.parse(text);
      const { inexactNumber } = inspectJson(text);
      if (inexactNumber) {
        return refuse(
          `Nothing ran: the number ${inexactNumber} would be rounded. Send it as a string if the tool takes one.`,
        );
      }
      const checked = await found.schema.check(value);
      if ('value' in checked) return { tool: found.tool, input: checked.value };
      return refuse(
        `Nothing ran: the arguments do not fit ${name}. Correct them and call it again.`,
        ...checked.problems.map((problem) => `- ${problem}`),
        `Its schema: ${found.schema.json}`,
      );
    } catch (error) {
      return refuse(`Nothing ran: the arguments could not be checked. ${messageOf(error)}`);
    }
  }
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
