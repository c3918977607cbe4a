// Runs the service on the real Codex with no account. The model, the payment provider and the clock are mocks.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { scriptedModel } from 'meanwhile-codex/testing';
import { respond } from './mock/model.js';
import { startOutside } from './mock/outside.js';

const DAY_MS = 24 * 3_600_000;
let aheadMs = 0;
let service;

const model = await scriptedModel(respond);
const outside = await startOutside(({ account, action, body, repeat }) => {
  if (repeat) return;
  if (action === 'notify') console.log(`[${account}] ${body.type}: ${summary(body)}`);
  if (action === 'bill') console.log(`[provider] bill for ${account} up to ${body.to}: ${body.cents} cents`);
  if (action === 'refund') void payOut(body);
});

const summary = (item) => item.arguments ?? item.question?.text ?? item.text ?? item.stall?.message ?? item.message;

/** As a real provider does, it takes a while to pay, and repeats its webhook until the service has taken it. */
async function payOut(refund) {
  console.log(`[provider] refund ${refund.id}: $${refund.usd}`);
  const report = () => outside.report(service.url, refund, Date.now() + aheadMs).catch(() => undefined);
  do await sleep(1000, undefined, { ref: false });
  while (!(await report())?.ok);
}

async function start(port) {
  const now = new Date(Date.now() + aheadMs).toISOString();
  const env = { ...process.env, ...outside.env, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data };
  const clock = new URL('mock/clock.js', import.meta.url).href;
  const child = spawn(process.execPath, ['--import', clock, fileURLToPath(new URL('service.js', import.meta.url))], {
    env: { ...env, PORT: port, CLOCK_START: now },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  for await (const line of createInterface({ input: child.stdout })) {
    console.log(`It is ${now}.`);
    return { url: line.replace('Listening on ', ''), end: (signal) => child.kill(signal) && exited };
  }
  throw new Error('The service did not start.');
}

try {
  service = await start('0');
  for (const name of ['ACME', 'GLOBEX', 'OPERATOR']) {
    console.log(`${name}: ${service.url}/#token=${outside.env[`${name}_KEY`]}`);
  }
  console.log('Enter kills the service and starts it a day later. Type a number for more days, or Ctrl+C to end.');
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  for await (const days of terminal) {
    await service.end('SIGKILL');
    aheadMs += Math.max(1, Number(days) || 1) * DAY_MS;
    service = await start(new URL(service.url).port);
  }
} finally {
  await service?.end('SIGTERM');
  outside.close();
  await model.close();
}
