// A back office for several tenants. Kill it at any moment and start it again: nothing is lost, and nobody is paid twice.
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { open, webhook } from 'meanwhile-codex';
import { createHandler } from 'meanwhile-codex/server';
import { Webhook, WebhookVerificationError } from 'standardwebhooks';
import { billing } from './billing.js';
import { office } from './office.js';
import { operator, provider, tenants } from './settings.js';

const runtime = await open({ agents: [office, billing((options) => runtime.usage(options))] });
const scopes = new Map([[`Bearer ${operator.key}`, { context: {} }]]);
const onError = console.error;

// Each tenant gets a morning run, notifications, and a key to its own conversations.
for (const [tenant, { timeZone, inbox, key }] of Object.entries(tenants)) {
  const context = { tenant };
  const message = 'Go through the open invoices.';
  await runtime.schedule(`${tenant}-morning`, { cron: '0 7 * * *', timeZone, agent: 'office', context, message });
  runtime.subscribe(`${tenant}-inbox`, webhook(inbox), { context, onError });
  scopes.set(`Bearer ${key}`, { context, user: tenant, agents: ['office'], can: ['decide'] });
}

// The operator bills them on the first of the month, and hears of every stall.
await runtime.schedule('bills', { cron: '0 1 1 * *', timeZone: 'UTC', agent: 'billing', message: 'Send the bills.' });
runtime.subscribe('operator-inbox', webhook(operator.inbox), { types: ['stalled'], onError });

await runtime.resumeAll();

const app = new Hono();

// The provider reports how a refund ended, and repeats the report until it gets a 2xx.
app.post('/hooks/refunds', async (c) => {
  try {
    const { reference, usd, failure } = new Webhook(provider.secret).verify(await c.req.text(), c.req.header());
    await runtime.resolve(reference, failure ? { error: failure } : { result: { refundedUsd: usd } });
  } catch (error) {
    if (error instanceof WebhookVerificationError) return c.body(null, 401);
    if (error.code !== 'not_found') throw error; // No call waits for a refund that somebody made by hand.
  }
  return c.body(null, 204);
});

// People approve, edit and answer on Meanwhile's own page, or through its API.
const handler = createHandler(runtime, { authorize: ({ headers }) => scopes.get(headers.get('Authorization')) });
app.all('*', (c) => handler(c.req.raw));

const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 6328) }, ({ port }) =>
  console.log(`Listening on http://127.0.0.1:${port}`),
);

process.once('SIGTERM', () => {
  server.close();
  return runtime.close();
});
