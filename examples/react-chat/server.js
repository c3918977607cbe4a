import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { open, tool } from 'meanwhile-codex';
import { createHandler } from 'meanwhile-codex/server';
import { z } from 'zod';

const render = tool({
  name: 'render',
  description: 'Renders a film, which takes a second for each frame.',
  input: z.object({ frames: z.int().min(1).max(600) }),
  graceMs: 0,
  approval: ({ frames }) => frames > 30,
  async run({ frames }, { show, signal }) {
    for (let frame = 1; frame <= frames; frame++) {
      show(`Frame ${frame} of ${frames}`);
      await sleep(1000, undefined, { signal });
    }
    return 'Wrote film.mp4';
  },
});

const runtime = await open({ tools: [render] });
await runtime.resumeAll();
const token = randomUUID();
const handler = createHandler(runtime, { token });

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const bundle = await build({
  entryPoints: [here('app.jsx')],
  bundle: true,
  format: 'esm',
  jsx: 'automatic',
  write: false,
});

const app = new Hono()
  .get('/', async (c) => c.html(await readFile(here('index.html'), 'utf8')))
  .get('/app.js', (c) => c.body(bundle.outputFiles[0].text, 200, { 'Content-Type': 'text/javascript' }))
  .all('*', (c) => handler(c.req.raw));

const port = Number(process.env.PORT ?? 3000);
serve({ fetch: app.fetch, hostname: '127.0.0.1', port, overrideGlobalObjects: false }, (address) => {
  console.log(`http://127.0.0.1:${address.port}/#token=${token}`);
});
