import { beforeAll, expect, test } from 'vitest';
import { call, calls, fail } from '../../src/testing/index.js';
import { eventOf, heldTool, stateOf } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer, violationsIn } from './support.js';

const PHONE = { viewport: { width: 375, height: 667 } };
const PLAN = `# The plan

See [the notes](https://example.com/notes) and \`build.sh\`.

| Step | Owner |
|---|---|
| Build | CI |

\`\`\`js
// Check first.
const count = await check('all', 3);
\`\`\``;

const build = heldTool('build_documentation');
const deploy = heldTool('deploy', { approval: true });
const lint = heldTool('lint', { run: () => Promise.reject(new Error('2 problems')) });
const server = shareServer(
  ({ message }) => {
    if (message === 'Fail.') return fail('usageLimit');
    if (!message) return undefined;
    const list = [
      call('lint', {}),
      call('build_documentation', { target: 'manual' }),
      call('deploy', { to: 'staging' }),
    ];
    return [PLAN, calls(list, { wait: 'none' })];
  },
  { tools: [build.tool, deploy.tool, lint.tool] },
);

// A conversation with a little of everything, and one that has stalled.
beforeAll(async () => {
  const [busy, stalled] = await Promise.all(['busy', 'stalled'].map((id) => server.runtime.conversation(id)));
  await busy.send('Release it.', { attachments: [{ name: 'dot.png', data: RED_DOT }] });
  await stalled.send('Fail.');
  await Promise.all([eventOf(busy, ({ type }) => type === 'approval'), stateOf(stalled, 'stalled')]);
  await stateOf(busy, 'waiting');
});

const open = (id, options) => openTab(server.url, `token=${TOKEN}&conversation=${id}`, options);

test.for([
  ['light and wide', { colorScheme: 'light' }],
  ['dark and narrow', { colorScheme: 'dark', ...PHONE }],
])('axe finds no fault in any screen, %s', async ([, options]) => {
  const { page, card, button } = await open('busy', { ...options, reducedMotion: 'reduce' });
  const found = [];
  const check = async (ready) => {
    await ready.waitFor();
    found.push(...(await violationsIn(page)));
  };
  await card('lint').locator('summary').click();
  await page.locator('input[type=file]').setInputFiles({ name: 'a.png', mimeType: 'image/png', buffer: RED_DOT });
  await button('Approve').click({ trial: true });
  await check(page.locator('.hljs-keyword').first());
  await button('Raw boxes').click();
  await check(page.getByRole('article', { name: 'Box 1', exact: true }));
  await page.goto(`${server.url}#conversation=stalled`);
  await check(button('Retry'));
  if (options.viewport) {
    await button('Show the conversations').click();
    await check(page.getByRole('navigation'));
  }
  await page.getByRole('link', { name: 'New conversation' }).click();
  await check(page.getByText('What needs doing?'));
  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await check(page.getByLabel('Token'));
  expect(found).toEqual([]);
});

test('at 375 px, ten attached files leave room for the messages, and lanes can be read', async () => {
  const { page, messages, button } = await open('busy', PHONE);
  await button('Review').waitFor();
  const names = Array.from({ length: 10 }, (_, index) => `minutes of the quarterly planning meeting ${index}.txt`);
  const files = names.map((name) => ({ name, mimeType: 'text/plain', buffer: Buffer.from('notes') }));
  await page.locator('input[type=file]').setInputFiles(files);
  await button(`Remove ${names.at(-1)}`).click({ trial: true });
  expect((await messages.boundingBox()).height).toBeGreaterThan(200);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  const cut = await page
    .locator('.lane-name')
    .evaluateAll((all) => all.map((name) => name.scrollWidth > name.clientWidth));
  expect(cut).toEqual([false, false, false, false]);
});

test('Tab reaches every control, and shows where it is', async () => {
  const { page, button, messages } = await open('busy');
  await button('Approve').click({ trial: true });
  await page
    .getByRole('navigation')
    .getByRole('link', { name: /Release it/ })
    .waitFor();
  // Tab enters the messages where the reader is.
  await messages.evaluate((view) => view.scrollTo({ top: 0 }));
  await button('Latest').waitFor();
  // Whatever answers to the pointer counts, whichever element it is made of.
  const left = await page.evaluateHandle(() => {
    const points = (element) => getComputedStyle(element).cursor === 'pointer';
    const all = [...document.body.querySelectorAll('*')].filter((element) => element.checkVisibility());
    return new Set(all.filter((element) => points(element) && !points(element.parentElement)));
  });
  const controls = await left.evaluate((set) => set.size);
  expect(controls).toBeGreaterThan(15);
  const unseen = [];
  for (let press = 0; press < controls + 15; press += 1) {
    await page.keyboard.press('Tab');
    const html = await left.evaluate((set) => {
      const { activeElement: focused } = document;
      if (!set.delete(focused)) return [];
      const { x, y, width, height } = focused.getBoundingClientRect();
      const onTop = focused.contains(document.elementFromPoint(x + width / 2, y + height / 2));
      const outlined = getComputedStyle(focused).outlineStyle !== 'none';
      return onTop && outlined && focused.checkVisibility({ opacityProperty: true }) ? [] : [focused.outerHTML];
    });
    unseen.push(...html);
  }
  // Latest goes away once the focus has brought the end into view.
  expect(
    await left.evaluate((set) => [...set].filter((each) => !each.matches('.to-end')).map(({ outerHTML }) => outerHTML)),
  ).toEqual([]);
  expect(unseen).toEqual([]);
});

test('the keyboard can skip the list and the messages, and approve a call', async () => {
  const { page, button, card } = await open('busy');
  const tabTo = async (target) => {
    for (let press = 0; press < 8; press += 1) {
      await page.keyboard.press('Tab');
      if (await target.evaluate((element) => element === document.activeElement)) return page.keyboard.press('Enter');
    }
    throw new Error(`Tab did not reach ${target}.`);
  };
  await button('Review').waitFor();
  await tabTo(button('Skip the list'));
  await tabTo(button('Skip the messages'));
  await tabTo(button('Review'));
  await card('deploy').locator('summary:focus').waitFor();
  await tabTo(button('Approve'));
  await deploy.started;
  expect(deploy.runs).toMatchObject([{ input: { to: 'staging' } }]);
});
