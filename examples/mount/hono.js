import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { mount } from 'hono/mount';
import { openHandler } from './handler.js';

const app = new Hono();
app.get('/agent', (c) => c.redirect('/agent/')); // the page needs the last slash
app.all('/agent/*', mount(await openHandler()));

const port = Number(process.env.PORT ?? 3000);
serve({ fetch: app.fetch, hostname: '127.0.0.1', port, overrideGlobalObjects: false }, (address) => {
  console.log(`http://127.0.0.1:${address.port}/agent/`);
});
