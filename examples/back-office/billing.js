// The agent that bills the tenants. The model only starts the work: the period and the amounts are not its choice.
import { agent, tool } from 'meanwhile-codex';
import { z } from 'zod';
import { payments } from './payments.js';
import { tenants } from './settings.js';

const CENTS_PER_1000_TOKENS = 2;

/** `usage` is the runtime's method of that name. */
export function billing(usage) {
  /** A bill starts where the last one ended, so a month that was missed is on the next. */
  async function bill(tenant, to) {
    const last = await payments(tenant, 'last-bill');
    if (last?.to === to) return last;
    const { inputTokens, outputTokens } = await usage({ context: { tenant }, from: last?.to, to });
    const cents = Math.round(((inputTokens + outputTokens) * CENTS_PER_1000_TOKENS) / 1000);
    return payments(tenant, 'bill', { reference: `${tenant}/${to}`, to, cents });
  }

  const sendBills = tool({
    name: 'send_bills',
    description: 'Bill every tenant up to the start of this month. Nobody is billed twice.',
    input: z.object({}),
    rerun: true,
    run(_, { calledAt }) {
      const firstOfMonth = `${new Date(calledAt).toISOString().slice(0, 7)}-01`;
      return Promise.all(Object.keys(tenants).map((tenant) => bill(tenant, firstOfMonth)));
    },
  });

  return agent({ name: 'billing', instructions: 'Send the bills when asked, and report them.', tools: [sendBills] });
}
