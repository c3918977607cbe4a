import { expect, onTestFinished, test } from 'vitest';
import { newActivity } from '../../src/domain/activity.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, fail } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { heldTool, setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { callAt, empty, overviewWith } from '../support/stores.js';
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

test('it finds the stalls behind those of sub-agents, of a sub-agent that waits for a retry, and of a damaged history', async () => {
  const { runtime, model } = await setUp([]);
  const store = await SqliteStore.open(model.data);
  onTestFinished(() => store.close());
  const stalled = (code, calls = []) => overviewWith({ stall: { code, message: 'It failed.' }, calls });
  await store.create('old', empty(1, { overview: stalled('usage_limit') }));
  await store.create('damaged', empty(2));
  await store.create(
    'waits',
    empty(3, { parent: 'chat', overview: stalled('tools_failed', [callAt(1, { kind: 'checking' })]) }),
  );
  for (let index = 0; index < 30; index += 1)
    await store.create(`child ${index}`, empty(4, { parent: 'chat', overview: stalled('usage_limit') }));
  const stall = { code: 'store_damaged', message: 'Box 1 is missing.' };
  await store.activity.add(
    newActivity({ type: 'stalled', at: Date.now(), conversationId: 'damaged', context: {}, stall }),
  );
  const { page } = await openTab((await serveRuntime(runtime)).url, `token=${TOKEN}&view=needs-you`);
  await page.getByText('Box 1 is missing.').waitFor();
  expect(await page.locator('main section > header h2').allTextContents()).toEqual(['old', 'damaged', 'waits']);
  await runtime.delete('damaged');
  await page.getByText('2 conversations wait for you.').waitFor();
});
