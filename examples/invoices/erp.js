// A mock ERP, as an MCP server on stdio. It has 200 invoices, three of them overpaid. Like a real one, it refunds as often
// as it is asked to. It notes each call in the file that its argument names.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const invoices = Array.from({ length: 200 }, (_, at) => ({ id: `INV-${1001 + at}`, usd: 100 + ((at * 37) % 900) }));
const overpaid = { 'INV-1017': 40, 'INV-1120': 250, 'INV-1180': 15 };

const server = new McpServer({ name: 'erp', version: '1.0.0' });

function offer(name, description, input, output, annotations, run) {
  const config = { description, inputSchema: z.object(input), outputSchema: z.object(output), annotations };
  server.registerTool(name, config, async (values) => {
    await sleep(10);
    appendFileSync(process.argv[2], `${name} ${JSON.stringify(values)}\n`);
    const structuredContent = run(values);
    return { structuredContent, content: [{ type: 'text', text: JSON.stringify(structuredContent) }] };
  });
}

const id = z.enum(invoices.map((invoice) => invoice.id));
const Invoice = z.object({ id: z.string(), usd: z.number() });
const READS = { readOnlyHint: true };

offer(
  'list_invoices',
  'List the invoices of a month.',
  { month: z.string() },
  { invoices: z.array(Invoice) },
  READS,
  () => ({
    invoices,
  }),
);
offer(
  'get_payment',
  'What was paid for an invoice.',
  { id: z.string().pipe(id) },
  { usd: z.number() },
  READS,
  (input) => ({
    usd: invoices.find((invoice) => invoice.id === input.id).usd + (overpaid[input.id] ?? 0),
  }),
);
offer(
  'refund',
  'Pay money back to the customer.',
  Invoice.shape,
  { refunded: z.number() },
  { destructiveHint: true },
  (input) => ({
    refunded: input.usd,
  }),
);

await server.connect(new StdioServerTransport());
