// What the mock ERP holds.

export const INVOICE_COUNT = 200;

const INVOICES = Array.from({ length: INVOICE_COUNT }, (_, index) => {
  const agreed = 10_000 + ((index * 7919) % 90_000);
  return { id: `INV-${1000 + index}`, order: `PO-${5000 + index}`, agreed, excess: index % 20 === 7 ? 100 + index : 0 };
});

/** One call, in a form that can be compared. */
export function entryOf(name: string, input: object): string {
  return `${name} ${JSON.stringify(input, Object.keys(input).sort())}`;
}

const answers = [
  ['list_invoices', { month: '2031-05' }, { invoice_ids: INVOICES.map(({ id }) => id) }] as const,
  ...INVOICES.flatMap(({ id, order, agreed, excess }) => [
    [
      'get_invoice',
      { invoice_id: id },
      { supplier: 'Acme', purchase_order_id: order, paid_cents: agreed + excess },
    ] as const,
    ['get_purchase_order', { purchase_order_id: order }, { buyer: 'Kim', agreed_cents: agreed }] as const,
  ]),
  ...INVOICES.filter(({ excess }) => excess > 0).map(
    ({ id, excess }) => ['request_refund', { invoice_id: id, amount_cents: excess }, { refund_id: `R-${id}` }] as const,
  ),
];

/** The calls that the task takes, each with its answer. The ERP refuses any other. */
export const ANSWERS: ReadonlyMap<string, Record<string, unknown>> = new Map(
  answers.map(([name, input, answer]) => [entryOf(name, input), answer]),
);

/** How many of these answered calls repeat an earlier one. Throws unless they are the whole task. */
export function repeatsIn(ledger: readonly string[]): number {
  const distinct = new Set(ledger).size;
  if (distinct !== ANSWERS.size) throw new Error(`The ERP answered ${distinct} of the ${ANSWERS.size} calls.`);
  return ledger.length - distinct;
}
