import { expect, test } from 'vitest';
import { call, fail } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { heldTool, setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { openTab, violationsIn } from './support.js';

test('at phone width, one view has each approval, question and stall as it comes, and the keys deal with them', async () => {
  const refund = heldTool('refund', { approval: true });
  refund.finish('paid');
  let hasFailed = false;
  const { runtime } = await setUp(
    ({ message, results }) => {
      if (message?.startsWith('Pay')) return call('refund', { usd: 900, note: 'x'.repeat(200) });
      if (message === 'Ask') return call('ask_user', { question: '<b>Which</b> account?', choices: ['Main', 'Other'] });
      if (message !== 'Fail' || hasFailed) return `Got ${results[0]?.text}`;
      hasFailed = true;
      return fail('usageLimit');
    },
    { tools: [refund.tool, askUser()] },
  );
  const { url } = await serveRuntime(runtime);
  const phone = { viewport: { width: 375, height: 700 } };
  const { page, button } = await openTab(url, `token=${TOKEN}&view=needs-you`, phone);
  const titles = () => page.locator('main section > header h2').allTextContents();
  await page.getByText('Nothing needs you.').waitFor();
  const sent = ['Pay', 'Ask', 'Fail', 'Pay elsewhere'];
  for (const [index, text] of sent.entries()) {
    await (await runtime.conversation(text, { context: { tenant: 'acme' } })).send(text);
    await expect.poll(titles, { timeout: 10_000 }).toEqual(sent.slice(0, index + 1));
  }
  await page.getByText('<b>Which</b> account?').waitFor();
  expect(await violationsIn(page)).toEqual([]);
  expect(await page.locator('.view').evaluate((view) => view.scrollWidth)).toBe(375);

  await button('Approve').first().press('Enter');
  await page.locator('a:focus', { hasText: 'Ask' }).waitFor();
  await button('Other').press('Enter');
  await page.locator('a:focus', { hasText: 'Fail' }).waitFor();
  await button('Retry').press('Enter');
  await (await runtime.conversation('Pay elsewhere')).stop();
  await page.getByText('Nothing needs you.').waitFor();
  await Promise.all(sent.map(async (id) => (await runtime.conversation(id)).settled()));
  expect(refund.runs).toHaveLength(1);
  expect((await runtime.read('Ask')).at(-1).contents).toBe('Got Other');
});
