import type { Dialect } from './dialects.js';
import { type Item, message } from './items.js';
import { DONE } from './plans.js';

// How the model checks a month's invoices against their orders, and refunds what was paid too much.

/** What it looks for, and the fields that it must have read in a signature before it writes them in a script. */
const NEEDS = {
  list: { query: 'list invoices', ending: 'list_invoices', fields: ['month', 'invoice_ids'] },
  invoice: { query: 'get invoice', ending: 'get_invoice', fields: ['invoice_id', 'purchase_order_id', 'paid_cents'] },
  order: { query: 'get purchase order', ending: 'get_purchase_order', fields: ['purchase_order_id', 'agreed_cents'] },
  refund: { query: 'refund', ending: 'request_refund', fields: ['invoice_id', 'amount_cents'] },
} as const;

type Need = keyof typeof NEEDS;

/** How far from a tool's name its signature and description reach. */
const SIGNATURE_CHARS = 700;
/** A model that has searched and tried this often gives up. */
const MAX_RESPONSES = 6;

/** A `careful` model expects calls to fail. Any other begins with a script that ends at the first failure. */
export function checkInvoices(dialect: Dialect, careful: boolean, responses: number): Item {
  const { known, news, waitAgain } = dialect;
  if (waitAgain) return waitAgain;
  const unchecked = /Unchecked: (\[.*\])/.exec(news)?.[1];
  if (unchecked === '[]') return message(DONE);
  if (responses >= MAX_RESPONSES) return message(`It failed: ${news}`);
  const missing = (Object.keys(NEEDS) as Need[]).filter((need) => !nameOf(need, known));
  if (missing.length > 0) return dialect.search(missing.map((need) => NEEDS[need].query));
  // The calls that failed only read, so a new script may make them again.
  if (unchecked) return dialect.run(script(dialect, true, unchecked));
  const reuse = /"reuse": (\d+)/.exec(news)?.[1];
  return reuse ? dialect.run(script(dialect, true), Number(reuse)) : dialect.run(script(dialect, careful));
}

/** The name under which this contender offers the tool, if the model has read its signature. */
function nameOf(need: Need, known: string): string | undefined {
  const { ending, fields } = NEEDS[need];
  return [...known.matchAll(new RegExp(`\\w+_${ending}\\b`, 'g'))].find(({ index }) => {
    const around = known.slice(Math.max(0, index - SIGNATURE_CHARS), index + SIGNATURE_CHARS);
    return fields.every((field) => around.includes(field));
  })?.[0];
}

/** It checks the month's invoices, or the `given` ones, and prints all that it has of those that it could not check. */
function script({ known, structured }: Dialect, careful: boolean, given?: string): string {
  const name = (need: Need) => `'${nameOf(need, known)}'`;
  const listed = `(await call(${name('list')}, { month: '2031-05' })).invoice_ids.map((id) => ({ id }))`;
  return `const call = async (tool, input) => (await tools[tool](input))${structured};
const invoices = ${given ?? listed};
await Promise.${careful ? 'allSettled' : 'all'}(invoices.map(async (invoice) => {
  invoice.read ??= await call(${name('invoice')}, { invoice_id: invoice.id });
  const { purchase_order_id, paid_cents } = invoice.read;
  invoice.excess = paid_cents - (await call(${name('order')}, { purchase_order_id })).agreed_cents;
}));
const refunds = invoices.filter(({ excess }) => excess > 0).map(({ id, excess }) => ({ invoice_id: id, amount_cents: excess }));
for (const refund of refunds) await call(${name('refund')}, refund);
text('Refunded: ' + JSON.stringify(refunds));
text('Unchecked: ' + JSON.stringify(invoices.filter(({ excess }) => excess === undefined)));`;
}
