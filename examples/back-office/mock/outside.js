// Stands in for everything outside the service: the payment provider, and the inboxes that get the notifications.
import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { Webhook } from 'standardwebhooks';

/** Forty invoices. `differences` says by how much some of them were overpaid or underpaid. */
function invoicesOf(prefix, differences) {
  return Array.from({ length: 40 }, (_, at) => {
    const id = `${prefix}-${at + 1}`;
    const usd = 100 + ((at * 37) % 900);
    return { id, usd, paidUsd: usd + (differences[id] ?? 0) };
  });
}

/**
 * `onRequest` gets `{ account, action, body, repeat }` once a request has taken effect, and the answer waits for it. `env`
 * has the settings for the service.
 */
export async function startOutside(onRequest) {
  const invoices = {
    acme: invoicesOf('A', { 'A-7': 40, 'A-19': 900, 'A-33': -12 }),
    globex: invoicesOf('G', { 'G-4': 250 }),
  };
  const refunds = new Map();
  const bills = new Map();
  const notifications = new Map();
  const env = {};
  for (const name of ['ACME', 'GLOBEX', 'OPERATOR', 'PROVIDER']) {
    env[`${name}_KEY`] = randomUUID();
    env[`${name}_SECRET`] = `whsec_${randomBytes(32).toString('base64')}`;
  }

  const invoiceOf = (account, id) => invoices[account].find((invoice) => invoice.id === id);
  const actions = {
    invoices: (account) => invoices[account].filter(({ note }) => note === undefined),
    close: (account, { id, note }) => Object.assign(invoiceOf(account, id), { note }),
    refund(account, refund) {
      const invoice = invoiceOf(account, refund.id);
      if (invoice.paidUsd - refund.usd < invoice.usd) throw new Error('That is more than was overpaid.');
      invoice.paidUsd -= refund.usd;
      refunds.set(refund.reference, refund);
      return refund;
    },
    'last-bill': (account) =>
      [...bills.values()].findLast(({ reference }) => reference.startsWith(`${account}/`)) ?? null,
    bill(_, bill) {
      bills.set(bill.reference, bill);
      return bill;
    },
  };

  const app = new Hono();
  app.onError((error, c) => error.getResponse?.() ?? c.text(error.message, 400));

  app.post('/provider/:account/:action', bearerAuth({ token: env.PROVIDER_KEY }), async (c) => {
    const { account, action } = c.req.param();
    const body = await c.req.json();
    const earlier = refunds.get(body.reference) ?? bills.get(body.reference);
    const answer = earlier ?? actions[action](account, body);
    await onRequest({ account, action, body, repeat: earlier !== undefined });
    return c.json(answer);
  });

  app.post('/inbox/:account', async (c) => {
    const { account } = c.req.param();
    const body = await c.req.json();
    const id = `${account}/${body.id}`;
    const repeat = notifications.has(id);
    notifications.set(id, { account, ...body });
    await onRequest({ account, action: 'notify', body, repeat });
    return c.body(null, 204);
  });

  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  env.PROVIDER_URL = `${url}/provider`;
  for (const name of ['ACME', 'GLOBEX', 'OPERATOR']) env[`${name}_INBOX`] = `${url}/inbox/${name.toLowerCase()}`;

  /** Sends the provider's webhook for a refund to a service whose clock shows `now`. */
  function report(serviceUrl, refund, now) {
    const [id, body] = [randomUUID(), JSON.stringify(refund)];
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': `${Math.floor(now / 1000)}`,
      'webhook-signature': new Webhook(env.PROVIDER_SECRET).sign(id, new Date(now), body),
    };
    return fetch(`${serviceUrl}/hooks/refunds`, { method: 'POST', headers, body });
  }

  function close() {
    server.close();
    server.closeAllConnections();
  }

  return { env, invoices, refunds, bills, notifications, report, close };
}
