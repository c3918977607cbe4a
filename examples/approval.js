// Large refunds wait for a person. The question is stored, so it can be answered after a restart too.
import { createInterface } from 'node:readline/promises';
import { open, tool } from 'meanwhile-codex';
import { z } from 'zod';

const refund = tool({
  name: 'refund',
  description: 'Refund an order.',
  input: z.object({ order: z.string(), euros: z.number().positive() }),
  approval: ({ euros }) => euros > 100,
  run: ({ order, euros }) => `Refunded ${euros} euros for order ${order}.`,
});

const runtime = await open({ tools: [refund] });
const chat = await runtime.conversation(`refunds-${Date.now()}`);
const terminal = createInterface({ input: process.stdin, output: process.stdout });

async function decideCalls() {
  for await (const event of chat.events()) {
    if (event.type !== 'approval') continue;
    const answer = await terminal.question(`Allow ${event.name} ${event.arguments}? [y/N] `);
    if (answer === 'y') await chat.decide(event.callId, true);
    else await chat.decide(event.callId, false, 'A manager said no.');
  }
}

try {
  const reply = chat.ask('Refund 20 euros for order A1, and 500 euros for order B2.');
  console.log(await Promise.race([reply, decideCalls()]));
} finally {
  terminal.close();
  await runtime.close();
}
