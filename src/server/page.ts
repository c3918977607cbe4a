import { readFile } from 'node:fs/promises';
import type { Context, Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';

const BUILT = new URL('../../dist/web/', import.meta.url);

/** The page's own files. They hold no data, and need no token: a browser cannot send one until the page runs. */
export function pageRoutes(app: Pick<Hono, 'get'>): void {
  app.get('/', (c) => file(c, 'index.html', 'no-cache'));
  // The build names each asset after a hash of its contents.
  app.get('/assets/:name{[\\w-]+\\.\\w+}', (c) =>
    file(c, `assets/${c.req.param('name')}`, 'max-age=31536000, immutable'),
  );
}

async function file(c: Context, path: string, caching: string): Promise<Response> {
  const contents = await readFile(new URL(path, BUILT)).catch(() => undefined);
  if (!contents) return c.notFound();
  return c.body(contents, 200, { 'Content-Type': getMimeType(path) ?? 'text/plain', 'Cache-Control': caching });
}
