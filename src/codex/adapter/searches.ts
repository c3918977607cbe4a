import { z } from 'zod';
import { isJsonObject } from '../../base/json-text.js';
import type { TurnEvent } from '../provider.js';

// Codex's web search has two forms. With the hosted one, the provider searches during the response, and reports only
// what it looked for. With `web.run`, the model makes a call, which Codex itself carries out and answers.

type Search = Extract<TurnEvent, { type: 'search' }>;

const text = z.string().catch('');
const list = <T>(entry: z.ZodType<T>) => z.array(entry).catch([]);

const Action = z.object({ query: text, queries: list(text), url: text, pattern: text });
const Item = z.object({
  type: text,
  name: text,
  namespace: text,
  call_id: text,
  arguments: text,
  status: text,
  action: Action.optional().catch(undefined),
  output: z.union([z.string(), list(z.object({ text }))]),
});
const Command = z.object({ q: text, ref_id: text, pattern: text }).catch({ q: '', ref_id: '', pattern: '' });

/** Turns the raw items of one turn's web searches into events. */
export class Searches {
  /** What each `web.run` call that has no output yet asked for, by call ID. */
  readonly #running = new Map<string, string>();

  /** The events for an item of a search, which may be none yet, or `undefined` for any other item. */
  read(raw: unknown): Search[] | undefined {
    const item = Item.safeParse(raw).data;
    if (item?.type === 'web_search_call') {
      return [search(describeAction(item.action), item.status === 'failed' ? 'It failed.' : '')];
    }
    if (item?.type === 'function_call' && item.namespace === 'web' && item.name === 'run') {
      this.#running.set(item.call_id, describeCall(item.arguments));
      return [];
    }
    const asked = item?.type === 'function_call_output' ? this.#running.get(item.call_id) : undefined;
    if (!item || asked === undefined) return undefined;
    this.#running.delete(item.call_id);
    const output = typeof item.output === 'string' ? item.output : item.output.map((part) => part.text).join('\n');
    return [search(asked, output.trim() && `Result:\n${output}`)];
  }

  /** The searches that the turn's end cuts short. They are reported too, because their queries may have been sent. */
  abandon(): Search[] {
    const events = [...this.#running.values()].map((asked) => search(asked, 'The turn ended before its result.'));
    this.#running.clear();
    return events;
  }
}

function search(asked: string, outcome: string): Search {
  return { type: 'search', text: [asked || 'Used the web search.', outcome].filter(Boolean).join('\n') };
}

function describeAction(action: z.infer<typeof Action> | undefined): string {
  if (action?.url) return describePage(action.url, action.pattern);
  const queries = new Set([action?.query, ...(action?.queries ?? [])].filter(Boolean));
  return [...queries].map((query) => `Searched for: ${query}`).join('\n');
}

function describePage(page: string, pattern: string): string {
  return pattern ? `Looked in ${page} for: ${pattern}` : `Opened: ${page}`;
}

/** A line for each command of a `web.run` call. Its arguments hold a list of commands under the name of each kind. */
function describeCall(json: string): string {
  let kinds: unknown;
  try {
    kinds = JSON.parse(json);
  } catch {
    // Codex answers such a call with an error, which becomes the result.
    return '';
  }
  return Object.entries(isJsonObject(kinds) ? kinds : {})
    .flatMap(([kind, commands]) => (Array.isArray(commands) ? commands.map((one) => describeCommand(kind, one)) : []))
    .join('\n');
}

function describeCommand(kind: string, command: unknown): string {
  const { q, ref_id: page, pattern } = Command.parse(command);
  if (q) return `Searched for${kind === 'image_query' ? ' pictures of' : ''}: ${q}`;
  if (page && (kind === 'open' || kind === 'find')) return describePage(page, pattern);
  return page ? `Used ${kind} on: ${page}` : `Used ${kind}.`;
}
