import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Context, Hono } from 'hono';
import { getMimeType } from 'hono/utils/mime';
import installed from '../installed.cjs';
import { Problem } from './errors.js';

/** The page's own files. They hold no data, and need no token: a browser cannot send one until the page runs. */
export function pageRoutes(app: Pick<Hono, 'get'>): void {
  app.get('/', (c) => file(c, 'index.html', 'no-cache'));
  // The build names each asset after a hash of its contents.
  app.get('/assets/:name{[\\w-]+\\.\\w+}', (c) =>
    file(c, `assets/${c.req.param('name')}`, 'max-age=31536000, immutable'),
  );
}

async function file(c: Context, path: string, caching: string): Promise<Response> {
  const contents = await readBuilt(path).catch(() => undefined);
  if (!contents && path === 'index.html') {
    throw new Problem('not_found', 'The web page is missing. A bundled app needs meanwhile-codex installed beside it.');
  }
  if (!contents) return c.notFound();
  return c.body(contents, 200, { 'Content-Type': getMimeType(path) ?? 'text/plain', 'Cache-Control': caching });
}

/** A bundled app has the page only if the package is also installed beside it. */
async function readBuilt(path: string) {
  return readFile(join(installed.resolve('meanwhile-codex/package.json'), '../dist/web', path));
}
