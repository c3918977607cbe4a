import { expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { script } from '../../src/testing/index.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer, violationsIn } from './support.js';

const toolOf = (name, options = {}) =>
  tool({ name, description: name, input: z.looseObject({}), run: ({ id }) => `${name} ${id} is done`, ...options });
const refund = toolOf('refund', { approval: true });
const tools = [toolOf('check'), refund, subagent(agent({ name: 'helper', description: 'Refunds.', tools: [refund] }))];

/** The model runs each message as a script. */
const server = shareServer(({ message, results }) => (message ? script(message) : results[0] && 'Finished.'), {
  tools,
});

async function start(id, code) {
  const chat = await server.runtime.conversation(id);
  await chat.send(code);
  return { chat, open: () => openTab(server.url, `token=${TOKEN}&conversation=${id}`) };
}

test("a script is one card, and a request from its child's script is decided by keyboard", async () => {
  const { open } = await start(
    'small',
    `await tools.check({ id: '<b>1</b>' });
text('<i>checked</i>');
return tools.helper({ task: 'for (const id of [1, 2, 3]) await tools.refund({ id })' });`,
  );
  const { page, messages, card, button, shows } = await open();
  await button('Review').press('Enter');
  await card('refund').locator('summary:focus').waitFor();
  await card('script').locator('summary').click();
  await card('script').locator('.hljs-keyword').first().waitFor();
  await card('script').getByRole('button', { name: '2 calls · 1 done · 1 open' }).press('Enter');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await card('check').locator('pre').getByText('check <b>1</b> is done').waitFor();
  expect(await card('script').locator('pre').allTextContents()).toContain('<i>checked</i>');
  expect(await messages.locator('b, i').count()).toBe(0);
  expect(await violationsIn(page)).toEqual([]);

  await button('Approve all').press('Enter');
  await card('script').getByRole('heading', { name: 'Returned' }).waitFor();
  await card('helper').getByRole('link').click();
  await shows('3 calls · 3 done');
});

test('a page that opens thousands of boxes into a script shows the conversation and its requests before they load', async () => {
  const { chat, open } = await start(
    'large',
    `const each = (length, call) => Promise.allSettled(Array.from({ length }, (_, id) => call({ id })));
await each(1000, tools.check);
await each(100, tools.refund);`,
  );
  await expect.poll(() => chat.status().calls.filter(({ approval }) => approval).length).toBe(100);
  const { page, card, button, shows } = await open();
  let release: () => void;
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route(/\/history\?.*limit=1000/, (route) => held.then(() => route.continue()));
  await page.reload();
  await shows('1,100 calls · 1,000 done · 100 need approval');
  expect(await card('refund').count()).toBe(3);
  await button('Deny').first().press('Enter');
  await card('refund').locator('summary:focus').filter({ hasText: 'refund1' }).waitFor();
  await button('Approve all').first().press('Enter');
  await shows('Finished.');

  release();
  const timeline = page.getByRole('region', { name: 'Timeline' });
  await timeline.getByRole('button', { name: '1,100 calls · 1,099 done · 1 failed' }).click();
  await timeline.getByRole('button', { name: 'check ×1,000' }).click();
  await button('Last calls').click();
  await shows('check 999 is done');
  expect(await card('check').count()).toBe(20);
  await page.getByRole('searchbox', { name: 'Find calls' }).fill('');
  await page.getByRole('combobox', { name: 'Calls to show' }).selectOption('Failed');
  await card('refund').getByRole('img', { name: 'Denied' }).waitFor();
  expect(await card('script').getByRole('article').count()).toBe(1);
});
