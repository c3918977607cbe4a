import type { Client, RequestOptions } from '@modelcontextprotocol/client';
import { z } from 'zod';

const MAX_PAGES = 1_000;

const text = z.string().optional().catch(undefined);
const hint = z.boolean().optional().catch(undefined);

const Listing = z.object({
  name: z.string(),
  title: text,
  description: text,
  inputSchema: z
    .looseObject({})
    .catch({})
    .transform((schema) => ({ ...schema, type: 'object' })),
  outputSchema: z.looseObject({}).optional().catch(undefined),
  annotations: z.object({ readOnlyHint: hint, destructiveHint: hint }).catch({}),
  execution: z.object({ taskSupport: text }).catch({}),
});

/** A tool as its server lists it. */
export type Listing = z.infer<typeof Listing>;

const Page = z.object({ tools: z.array(z.unknown()), nextCursor: text });

/** The client's `listTools` is not used, because it refuses the whole list over one field, such as a null description. */
export async function listTools(client: Client, options: RequestOptions): Promise<Listing[]> {
  const listings = new Map<string, Listing>();
  const cursors = new Set<string | undefined>([undefined]);
  // The loop reaches each cursor that is added, and only once.
  for (const cursor of cursors) {
    if (cursors.size > MAX_PAGES) throw new Error(`Its list of tools has over ${MAX_PAGES} pages.`);
    const page = await client.request({ method: 'tools/list', params: { cursor } }, Page, options);
    for (const { data } of page.tools.map((tool) => Listing.safeParse(tool))) if (data) listings.set(data.name, data);
    cursors.add(page.nextCursor || undefined);
  }
  return [...listings.values()];
}
