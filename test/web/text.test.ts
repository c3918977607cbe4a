import { expect, test } from 'vitest';
import { newBox } from '../../src/boxes/box.js';
import { call, calls } from '../../src/testing/index.js';
import { heldTool, setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { openTab, setUpTab } from './support.js';

test('text from the user, a tool and the model never becomes markup or a request', async () => {
  const markup = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">';
  const read = heldTool('read', { run: () => markup });
  const script = ({ message }) =>
    message
      ? calls([call('read', { path: markup })])
      : `${markup}\n\nAnd ${markup} ![chart](${url}leak.png) [click](javascript:window.ran=1) [docs](${url}docs)`;
  const { page, url, send, shows, card, messages, button } = await setUpTab(script, [read.tool]);
  const requested = [];
  page.on('request', (request) => requested.push(request.url()));
  await send(markup);
  await shows('[Image: chart]');
  await card('read').locator('summary').click();
  expect(await card('read').locator('pre').textContent()).toBe(markup);
  expect(await page.getByRole('article', { name: 'The model' }).textContent()).toContain(`${markup}And ${markup}`);
  expect(await messages.locator('a').evaluateAll((links) => links.map(({ href }) => href))).toEqual([
    `${url}leak.png`,
    `${url}docs`,
  ]);
  expect(await page.locator('body :is(script, img:not(.logo))').count()).toBe(0);
  await button('Raw boxes').click();
  expect(await page.getByRole('article', { name: 'Box 1', exact: true }).textContent()).toContain(markup);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(requested.filter((address) => !/\/(?:v1|assets)\//.test(address))).toEqual([]);
});

test('Markdown becomes its elements, and the worst of it does not hang the page', async () => {
  const { runtime } = await setUp([]);
  const tidy =
    '# A &amp; B\n\n3. *x* in README.md\n   1. first\n\n| n |\n|--:|\n| `<1>` |\n\n```js\nif (a < b) {}\n```';
  const texts = [tidy, '[a]('.repeat(5000), `${'*'.repeat(20_000)}deep${'*'.repeat(20_000)}`, 'The end.'];
  const boxes = texts.map((contents, index) => ({ id: index + 1, ...newBox('Agent Response', contents) }));
  await runtime.import('chat-2', boxes.map((box) => JSON.stringify(box)).join('\n'));
  const { messages, shows } = await openTab((await serveRuntime(runtime)).url, `token=${TOKEN}&conversation=chat-2`);
  await shows('The end.');
  expect(await messages.locator('h2, ol[start="3"] em, td code, pre').allTextContents()).toEqual([
    'A & B',
    'x',
    '<1>',
    'if (a < b) {}',
  ]);
  expect(await messages.locator('ol').evaluateAll((lists) => lists.map(({ start }) => start))).toEqual([3, 1]);
  expect(await messages.locator('td').evaluate((cell) => getComputedStyle(cell).textAlign)).toBe('right');
  expect(await messages.locator('a').count()).toBe(0);
  expect(await messages.getByText('deep').count()).toBe(1);
});
