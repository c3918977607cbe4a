// The tools that the mock ERP lists.

type Fields = Readonly<Record<string, object>>;

const shape = (properties: Fields, required = Object.keys(properties)) => ({
  type: 'object' as const,
  properties: properties as Record<string, never>,
  required,
});
const string = (description: string) => ({ type: 'string', description });
const cents = (description: string) => ({ type: 'integer', description });

function listing(name: string, description: string, input: ReturnType<typeof shape>, output?: Fields) {
  const annotations = { readOnlyHint: /^(list|get)_/.test(name), destructiveHint: name.startsWith('delete_') };
  return { name, description, inputSchema: input, outputSchema: output && shape(output), annotations };
}

/** The four that the task needs. */
const WORKING = [
  listing(
    'list_invoices',
    'Lists the supplier invoices that were paid in one month, and returns their invoice_ids.',
    shape({ month: string('The month, as YYYY-MM.') }),
    { invoice_ids: { type: 'array', items: { type: 'string' } } },
  ),
  listing(
    'get_invoice',
    'Gets one invoice, with its supplier, its purchase_order_id and the paid_cents.',
    shape({ invoice_id: string('The ID of the invoice.') }),
    { supplier: { type: 'string' }, purchase_order_id: { type: 'string' }, paid_cents: { type: 'integer' } },
  ),
  listing(
    'get_purchase_order',
    'Gets one purchase order, with its buyer and the agreed_cents.',
    shape({ purchase_order_id: string('The ID of the purchase order.') }),
    { buyer: { type: 'string' }, agreed_cents: { type: 'integer' } },
  ),
  listing(
    'request_refund',
    'Asks the supplier to refund a part of an invoice, and returns the refund_id.',
    shape({ invoice_id: string('The ID of the invoice.'), amount_cents: cents('How much to refund.') }),
    { refund_id: { type: 'string' } },
  ),
];

const RECORDS =
  `invoice purchase_order supplier customer payment credit_note sales_order quote product warehouse shipment
  employee expense budget contract project asset account journal receipt`.split(/\s+/);
/** A large catalogue also has the parts of each record. */
const PARTS = ['', '_line', '_note', '_attachment', '_approval', '_tag'];

function toolsFor(record: string) {
  const words = record.replaceAll('_', ' ');
  const id = { [`${record}_id`]: string(`The ID of the ${words}.`) };
  const values = { title: string('A short name to show in lists.'), owner: string('The user who answers for it.') };
  const paging = { status: { enum: ['draft', 'open', 'closed'] }, cursor: string('Where the last page ended.') };
  return [
    listing(`list_${record}s`, `Lists the ${words} records, newest first, in pages of 100.`, shape(paging, [])),
    listing(`get_${record}`, `Gets one ${words}, with all its fields and its history of changes.`, shape(id)),
    listing(`create_${record}`, `Creates a ${words} as a draft, and returns its ID.`, shape(values)),
    listing(
      `update_${record}`,
      `Changes the given fields of one ${words}.`,
      shape({ ...id, ...values }, Object.keys(id)),
    ),
    listing(`delete_${record}`, `Deletes one ${words} for good. Only a draft can be deleted.`, shape(id)),
  ];
}

/** This many tools, by name, so that those that the task needs lie among the others. */
export function catalogue(size: number) {
  const others = PARTS.flatMap((part) => RECORDS.flatMap((record) => toolsFor(record + part))).filter(
    ({ name }) => !WORKING.some((tool) => tool.name === name),
  );
  return [...WORKING, ...others].slice(0, size).sort((a, b) => a.name.localeCompare(b.name));
}
