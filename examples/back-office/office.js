// The agent that works for the tenants. Its tools take the tenant from the context, which the model cannot change.
import { agent, tool } from 'meanwhile-codex';
import { askUser } from 'meanwhile-codex/tools';
import { z } from 'zod';
import { payments } from './payments.js';
import { tenants } from './settings.js';

const listInvoices = tool({
  name: 'list_invoices',
  description: 'List the open invoices. Refunds are already taken off paidUsd.',
  input: z.object({}),
  output: z.array(z.object({ id: z.string(), usd: z.int(), paidUsd: z.int() })),
  rerun: true,
  run: (_, { context }) => payments(context.tenant, 'invoices'),
});

const closeInvoice = tool({
  name: 'close_invoice',
  description: 'Close an invoice that needs nothing more.',
  input: z.object({ id: z.string(), note: z.string() }),
  rerun: true,
  run: (input, { context }) => payments(context.tenant, 'close', input),
});

const refund = tool({
  name: 'refund',
  description: 'Pay back what was overpaid. It can take days, and an approver may change the amount.',
  input: z.object({ id: z.string(), usd: z.int().positive() }),
  output: z.object({ refundedUsd: z.int() }),
  approval: ({ usd }, { context }) => usd > tenants[context.tenant].limitUsd,
  rerun: true, // A run after a crash sends the same reference, so it pays nothing more.
  async run(input, { context, defer, idempotencyKey: reference }) {
    await defer({ key: reference }); // The provider's webhook ends the call by this key.
    await payments(context.tenant, 'refund', { ...input, reference });
  },
});

export const office = agent({
  name: 'office',
  instructions: ({ context }) => `You run the back office of ${tenants[context.tenant].name}.
Go through invoices with one script. Close those that are paid in full.
Refund what was overpaid, and close the invoice once the refund is paid. If it is denied or fails, leave it open.
Ask before you write off what was underpaid. End with a short report.`,
  tools: [listInvoices, closeInvoice, refund, askUser()],
});
