import { expect, test } from 'vitest';
import { RED_DOT } from '../support/images.js';
import { TOKEN } from '../support/server.js';
import { openTab, PHONE, shareServer, violationsIn } from './support.js';
import { asDrawn, openImported } from './text-support.js';

const server = shareServer(() => 'Seen.');

const openTexts = (id, ...boxes) => openImported(server, id, boxes, PHONE);

const overflowOf = (element) => element.scrollWidth - element.clientWidth;

test('code and a whole reply of over 100,000 characters are copied whole, and a refusal is reported', async () => {
  const code = Array.from({ length: 1500 }, (_, index) => `echo ${index} ${'x'.repeat(70)}`).join('\r\n');
  const reply = `Run **this**:\n\n\`\`\`\n${code}\r\n\`\`\`\n\nThe end.`;
  const { page, button, messages } = await openTexts('long', ['Agent Response', reply]);
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  const copied = async (name) => {
    await button(name).press('Enter');
    await page.locator(':focus').and(button('Copied')).waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  };
  expect(await messages.locator('.more').count()).toBe(1);
  expect(await copied('Copy')).toBe(code);
  expect(await copied('Copy the reply')).toBe(reply);
  await page.evaluate(() => Object.assign(navigator.clipboard, { writeText: () => Promise.reject(new Error('No.')) }));
  await messages.locator('figcaption button').click();
  await button('Not copied').waitFor();
  expect(
    await page.evaluate(() =>
      performance
        .getEntriesByType('resource')
        .map(({ name }) => name)
        .join(),
    ),
  ).not.toContain('mathml');
});

test('a Japanese table has readable columns that the keys scroll, and a long search result is folded', async () => {
  const table =
    '| 項目 | 説明 | 利点 | 欠点 |\n|-|-|-|-|\n| 状態管理 | 画面の状態を一か所にまとめて管理します | 予測しやすく試験が簡単です | 记录很多样板代码的时候比较麻烦 |';
  const { page, messages } = await openTexts(
    'table',
    ['Web Search', 'A long result. '.repeat(700)],
    ['Agent Response', table],
  );
  const sizes = await messages
    .locator('td')
    .evaluateAll((cells) => cells.map((cell) => [cell.offsetWidth, cell.offsetHeight]));
  expect(sizes.map(([width]) => Math.floor(width / 14) >= 4)).toEqual([true, true, true, true]);
  expect(sizes[0][1]).toBeLessThan(80);
  await messages.locator('table').press('ArrowRight');
  await expect.poll(() => messages.locator('table').evaluate(({ scrollLeft }) => scrollLeft)).toBeGreaterThan(0);
  expect(await messages.evaluate(overflowOf)).toBe(0);
  const note = messages.locator('.note');
  expect((await note.boundingBox()).height).toBeLessThan(80);
  await note.locator('summary').press('Enter');
  expect((await note.boundingBox()).height).toBeGreaterThan(1000);
  expect(await violationsIn(page)).toEqual([]);
});

test('Hebrew and Arabic run from right to left whatever word comes first, and Latin runs stay whole', async () => {
  const lines = ['React היא ספרייה של C++', 'Bash ثم rm -rf build/* الآن فقط', 'שלום means peace in this text'];
  const { messages } = await openTexts(
    'directions',
    ['User Message', lines.join('\n')],
    ['Agent Response', `${lines.join('\n\n')}\n\n- React היא ספרייה של C++\n- או npm **run** עכשיו כאן`],
  );
  const drawn = ['C++ לש היירפס איה React', 'طقف نآلا rm -rf build/* مث Bash', 'םולש means peace in this text'];
  const read = async (selector) =>
    Promise.all(
      (await messages.locator(selector).all()).map(async (line) => (await line.evaluate(asDrawn)).replace('\n', '')),
    );
  expect(await read('.line')).toEqual(drawn);
  expect(await read('.markdown p')).toEqual(drawn);
  expect(await read('li')).toEqual([drawn[0], 'ןאכ וישכע npm run וא']);
});

test('maths, task lists and breaks in a table are rendered within the policy, and no character is lost', async () => {
  const wide = Array.from({ length: 30 }, (_, index) => `x_{${index}}`).join(' + ');
  const reply = [
    String.raw`The area is \(\pi r^2\), the gain is \(5% + 2\%\), the slope is $f'(x)$, and 2*3*4 costs $5 or $10.`,
    String.raw`\[ \sum_{i=1}^n \frac{1}{i^2} = \int_0^\infty \sqrt{x}\,dx \begin{pmatrix} a & b \\ c & d \end{pmatrix} \]`,
    `$$${wide}$$`,
    String.raw`\(\pmb{x} \mathscr{L}\) \[ a = b \tag{1}\label{mine} \] \(\text{<img src=x>}\) \(\begin{alignedat}{1}a&=b\end{alignedat}\)`,
    String.raw`\(\href{${server.url}}{a}\) \(\frac{1}{\) \(\def\a{b}\a\) \(\cancelto{0}{y}\) \(\ref{mine}\) \(\eqref{mine}\) \(\begin{alignedat}{Infinity}a&b\end{alignedat}\)`,
    '- [x] Shipped\n- [ ] Tested',
    '| Steps |\n|-|\n| One<br>Two &lt;br&gt; `<br>` |',
  ].join('\n\n');
  const { page, messages } = await openTexts('maths', ['Agent Response', reply]);
  await expect.poll(() => messages.locator('math').count()).toBe(9);
  expect(await messages.locator('p').first().textContent()).toMatch(
    /^The area is πr2, the gain is 5%\+2%, .*, and 2\*3\*4 costs \$5 or \$10\.$/,
  );
  expect(await messages.locator('.maths:not(:has(math))').allTextContents()).toEqual(reply.split('\n\n')[4].split(' '));
  expect(await messages.locator('.markdown :is(img, [href], [id])').count()).toBe(0);
  expect(await messages.locator('.maths.display').nth(1).evaluate(overflowOf)).toBeGreaterThan(0);
  expect(await messages.evaluate(overflowOf)).toBe(0);
  expect(await messages.getByRole('checkbox').evaluateAll((boxes) => boxes.map(({ checked }) => checked))).toEqual([
    true,
    false,
  ]);
  expect(await messages.locator('li').allTextContents()).toEqual(['Shipped', 'Tested']);
  expect(await messages.locator('td').innerText()).toBe('One\nTwo <br> <br>');
  expect(await violationsIn(page)).toEqual([]);
});

test('a picture whose fetch has failed is fetched again', async () => {
  const chat = await server.runtime.conversation('picture');
  await chat.ask('Look.', { attachments: [{ name: 'dot.png', data: RED_DOT }] });
  const { page, messages } = await openTab(server.url, `token=${TOKEN}`, PHONE);
  let failures = 0;
  await page.route(/\/boxes\?.*limit=1\b/, (route) => route.abort().then(() => (failures += 1)), { times: 1 });
  await page.goto(`${server.url}#token=${TOKEN}&conversation=picture`);
  await expect.poll(() => messages.locator('img').evaluate(({ naturalWidth }) => naturalWidth)).toBeGreaterThan(0);
  expect(failures).toBe(1);
});
