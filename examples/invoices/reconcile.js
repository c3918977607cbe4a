// Reconciles a month of invoices against an ERP. The model writes one script, so 200 invoices take two model requests.
// Kill this program at any point, and start it again: the script goes on, and refunds nobody twice.
import { createInterface } from 'node:readline/promises';
import { fileURLToPath } from 'node:url';
import { open } from 'meanwhile-codex';
import { mcpTools } from 'meanwhile-codex/tools';

const [month = '2031-05', erpLog = 'erp.log'] = process.argv.slice(2);
const server = fileURLToPath(new URL('erp.js', import.meta.url));
const erp = await mcpTools({ erp: { command: process.execPath, args: [server, erpLog], askBefore: 'writes' } });
const runtime = await open({ tools: [erp] });
const chat = await runtime.conversation(`invoices-${month}`);
const terminal = createInterface({ input: process.stdin, output: process.stdout });

async function follow() {
  let reported = 0;
  for await (const event of chat.events()) {
    const done = event.status?.calls.find((call) => call.script)?.script.done ?? 0;
    if (done >= reported + 50) {
      reported = done;
      console.log(`${done} calls are done.`);
    }
    if (
      event.type === 'approval' &&
      chat.status().calls.some((call) => call.callId === event.callId && call.approval)
    ) {
      const answer = await terminal.question(`Allow ${event.name} ${event.arguments}? [y]es, [a]ll, [N]o: `);
      await chat.decide(event.callId, answer === 'y' || answer === 'a', undefined, { all: answer === 'a' });
    }
  }
}

try {
  // With a key, a second start joins the first one's work, and does not ask again.
  const task = `Compare each invoice of ${month} with its payment, and refund what was overpaid.`;
  console.log(await Promise.race([chat.ask(task, { key: 'reconcile' }), follow()]));
} finally {
  terminal.close();
  await runtime.close();
  await erp.close();
}
