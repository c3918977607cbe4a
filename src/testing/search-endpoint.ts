import type { ServerResponse } from 'node:http';
import { z } from 'zod';

/** Where Codex posts a `web.run` call, under the provider's address. */
export const SEARCH_PATH = '/v1/alpha/search';

const Body = z.object({ commands: z.object({ search_query: z.array(z.object({ q: z.string() })).default([]) }) });

/** Answers Codex's search requests with what the script's `search` steps said that each query finds. */
export class SearchEndpoint {
  /** For each query, the results that Codex has yet to ask for, oldest first. */
  readonly #expected = new Map<string, string[]>();

  expect(query: string, result: string): void {
    this.#expected.set(query, [...(this.#expected.get(query) ?? []), result]);
  }

  answer(body: string, response: ServerResponse): void {
    const results = Body.parse(JSON.parse(body)).commands.search_query.flatMap(({ q }) => this.#take(q) ?? []);
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ output: results.length > 0 ? results.join('\n') : 'Nothing was found.' }));
  }

  #take(query: string): string | undefined {
    const results = this.#expected.get(query);
    if (results?.length === 1) this.#expected.delete(query);
    return results?.shift();
  }
}
