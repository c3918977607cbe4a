import { expect, test } from 'vitest';
import { pause, say } from '../../src/testing/index.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer } from './support.js';
import { asDrawn, openImported } from './text-support.js';

const REPLIES = {
  'Explain.': 'See [the docs](https://example.com/docs).\n\n```js\nconst answer = "yes";\n```\n\nThat is all.',
  'Write a book.': Array.from({ length: 1200 }, (_, index) => `**Part ${index + 1}.** ${'Words. '.repeat(15)}`).join(
    '\n\n',
  ),
};

let endReply = () => {};
const server = shareServer(({ message }) => [say(REPLIES[message]), pause(new Promise((end) => (endReply = end)))]);

const open = (id) => openTab(server.url, `token=${TOKEN}&conversation=${id}`);

const openTexts = (id, ...boxes) => openImported(server, id, boxes);

test('in Hebrew, a command keeps its order and a list its nesting', async () => {
  const { messages } = await openTexts(
    'hebrew',
    ['User Message', 'הרץ ./build.sh --fast עכשיו'],
    [
      'Agent Response',
      'הרץ `./build.sh --fast` עכשיו\n\nאו **הרץ** ./build.sh --fast.\n\n- ראשון\n  - שני\n    - third',
    ],
  );
  for (const line of await messages.locator('.verbatim, p').all()) {
    expect(await line.evaluate(asDrawn)).toMatch(/\.\/build\.sh --fast .*ץרה/);
  }
  const ends = await messages.locator('li').evaluateAll((items) =>
    items.map(({ firstChild, childNodes }) => {
      const words = new Range();
      words.setStartBefore(firstChild);
      words.setEndAfter([...childNodes].findLast(({ nodeName }) => nodeName !== 'UL'));
      return words.getBoundingClientRect().right;
    }),
  );
  expect([ends[0] - ends[1], ends[1] - ends[2]].map(Math.round)).toEqual([24, 24]);
});

test('in Chinese and Japanese, bold works beside punctuation, and punctuation ends an address', async () => {
  const text =
    '**注意：**这很重要。これは**「重要」**です。见https://example.com/a。再看 https://example.com/文档，谢谢';
  const { messages } = await openTexts('chinese', ['Agent Response', text]);
  expect(await messages.locator('strong').allTextContents()).toEqual(['注意：', '「重要」']);
  expect(await messages.locator('a').allTextContents()).toEqual(['https://example.com/a', 'https://example.com/文档']);
});

test("code is highlighted, and the selection and the focus outlast a reply's end", async () => {
  await server.runtime.conversation('code');
  const { page, messages, send, shows, state } = await open('code');
  await send('Explain.');
  await shows('That is all.');
  const colourOf = (text) => messages.getByText(text, { exact: true }).evaluate((span) => getComputedStyle(span).color);
  expect(await colourOf('const')).not.toBe(await colourOf('"yes"'));
  await messages.getByRole('link').focus();
  await messages.locator('code').evaluate((code) => getSelection().selectAllChildren(code.lastChild.previousSibling));
  const focused = await page.evaluateHandle(() => document.activeElement);
  endReply();
  await state('Quiet');
  expect(await page.evaluate(() => String(getSelection()))).toBe('"yes"');
  expect(
    await focused.evaluate((element) => element === document.activeElement && element.closest('article') !== null),
  ).toBe(true);
});

test('a reply of over 100,000 characters is formatted while it is written, once it ends, and after a reload', async () => {
  await server.runtime.conversation('book');
  const { page, messages, send, state } = await open('book');
  const last = messages.locator('strong').getByText('Part 1200.');
  await send('Write a book.');
  await last.waitFor();
  endReply();
  await state('Quiet');
  expect(await messages.locator('strong').count()).toBe(1200);
  await page.reload();
  await messages.locator('.more').click();
  await last.waitFor();
  expect(await messages.locator('strong').count()).toBe(1200);
});
