import type MiniSearch from 'minisearch';
import type { CompiledTool } from './tool.js';

/** A name that is longer than any tool's is searched by its start. */
const QUERY_CHARS = 300;

/** Splits names such as `erp__getInvoice` into their words too. */
function wordsOf(text: string): string[] {
  return text.match(/\p{Lu}?[\p{Ll}\p{M}]+|\p{Lu}+(?!\p{Ll})|[\p{L}\p{M}]+|\p{N}+/gu) ?? [];
}

/** By the first of its tools, which an agent keeps. A script can ask for an unknown tool thousands of times. */
const indexes = new WeakMap<
  CompiledTool,
  { readonly tools: readonly CompiledTool[]; readonly index: Promise<MiniSearch> }
>();

/** The tools that match `query`, best first. A tool with that very name comes before all others. */
export async function searchTools(tools: ReadonlyMap<string, CompiledTool>, query: string): Promise<CompiledTool[]> {
  const index = await indexOf([...tools.values()]);
  const found = index.search(query.slice(0, QUERY_CHARS), { boost: { id: 4 }, prefix: true, fuzzy: 0.3 });
  const names = new Set([...query.split(/[\s,]+/), ...found.map(({ id }) => id as string)]);
  return [...names].flatMap((name) => tools.get(name) ?? []);
}

function indexOf(tools: readonly CompiledTool[]): Promise<MiniSearch> {
  const [first] = tools;
  const known = first && indexes.get(first);
  if (known?.tools.length === tools.length && known.tools.every((tool, at) => tool === tools[at])) return known.index;
  const index = newIndex(tools);
  if (first) indexes.set(first, { tools, index });
  return index;
}

async function newIndex(tools: readonly CompiledTool[]): Promise<MiniSearch> {
  const { default: Index } = await import('minisearch');
  const index = new Index({ fields: ['id', 'joined', 'signature'], tokenize: wordsOf });
  // The joined words let `readfile` find `read_file`.
  const joined = (name: string) =>
    wordsOf(name.replace(/^.+?__/, ''))
      .join('')
      .toLowerCase();
  index.addAll(tools.map(({ tool: { name }, signature }) => ({ id: name, joined: joined(name), signature })));
  return index;
}
