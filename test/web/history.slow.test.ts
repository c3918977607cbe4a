import { beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../../src/index.js';
import { call, pause, say } from '../../src/testing/index.js';
import { longHistory } from '../support/long-history.js';
import { TOKEN } from '../support/server.js';
import { openTab, placeIn, shareServer } from './support.js';

const ESSAY = Array.from({ length: 80 }, (_, index) => `Paragraph ${index + 1}.`).join('\n\n');

let endReply = () => {};
const server = shareServer(
  ({ message }) => {
    if (message === 'Deploy.') return call('deploy', {});
    if (message !== 'Write.') return 'Noted.';
    return [say(ESSAY), pause(new Promise((resolve) => (endReply = resolve)))];
  },
  {
    tools: [
      tool({ name: 'deploy', description: 'Deploys.', input: z.object({}), approval: true, run: () => 'deployed' }),
    ],
  },
);
beforeAll(() => server.runtime.import('long', longHistory(2000)));

const open = (id) => openTab(server.url, `token=${TOKEN}&conversation=${id}`);
const spaceBelow = (list) => list.evaluate((view) => view.scrollHeight - view.scrollTop - view.clientHeight);
const frames = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

test('a wrong token leads to a form, and 10,000 boxes open from the newest and scroll back without a jump', async () => {
  const { page, shows, messages, button } = await openTab(server.url, 'token=x&conversation=long');
  const asked = [];
  page.on('request', (request) => asked.push(...(request.url().match(/(?:events|history)\?\w+=\d+/) ?? [])));
  await page.getByText('The server refused the last token').waitFor();
  await page.getByLabel('Token').fill(TOKEN);
  await button('Continue').click();
  await shows('Answer 2000');
  await expect.poll(() => spaceBelow(messages)).toBeLessThan(2);
  expect(asked).toEqual(['events?after=9800']);

  for (let step = 0; step < 6; step += 1) {
    const { boxId, top } = await messages.evaluate((view) => {
      view.scrollTop = 0;
      const row = view.querySelector('.row');
      return { boxId: row.dataset.box, top: row.getBoundingClientRect().top };
    });
    await messages.locator(`.row + [data-box="${boxId}"]`).waitFor();
    expect(Math.abs((await messages.locator(`[data-box="${boxId}"]`).boundingBox()).y - top)).toBeLessThan(2);
  }
  expect(asked).toContain('history?before=9801');
  expect(await page.locator('*').count()).toBeLessThan(3000);
  await button('Latest').click();
  await shows('Answer 2000');
  await expect.poll(() => spaceBelow(messages)).toBeLessThan(2);
});

test('the timeline goes back past what is loaded, and a fork starts from the right box', async () => {
  const { page, button } = await open('long');
  const lanes = page.getByRole('region', { name: 'Timeline' });
  for (const topic of [1970, 1950]) {
    await button('Earlier work').click();
    await lanes.getByRole('button', { name: new RegExp(`topic ${topic}`) }).waitFor();
  }
  await lanes.getByRole('button', { name: /topic 1950/ }).click();
  await expect.poll(() => page.evaluate(() => document.activeElement.textContent)).toMatch(/^search.*topic 1950/);
  await page.getByRole('article').filter({ hasText: 'Question 1950' }).getByRole('button', { name: /Fork/ }).click();
  await page.waitForURL(/conversation=\d/);
  const id = new URLSearchParams(new URL(page.url()).hash.slice(1)).get('conversation');
  expect(await server.runtime.history(id, { limit: 1 })).toMatchObject([{ box: { contents: 'Question 1950' } }]);
});

test('PageUp, Home and End go on working after the row with the focus has left the document', async () => {
  const { page, messages, card, shows } = await open('long');
  await shows('Answer 2000');
  let { boxId } = await placeIn(page);
  await page.getByRole('textbox', { name: 'Message' }).press('PageUp');
  await expect.poll(async () => (await placeIn(page)).boxId).toBeLessThan(boxId);
  await card('search').last().locator('summary').focus();
  ({ boxId } = await placeIn(page));
  while (boxId > 9700) {
    for (let press = 0; press < 3; press += 1) await page.keyboard.press('PageUp');
    await expect.poll(async () => (await placeIn(page)).boxId).toBeLessThan(boxId);
    ({ boxId } = await placeIn(page));
  }
  await page.keyboard.press('Home');
  await shows(/^Question 1$/);
  expect(await messages.evaluate((view) => view.scrollTop)).toBe(0);
  await page.keyboard.press('End');
  await shows('Answer 2000');
  await expect.poll(() => spaceBelow(messages)).toBeLessThan(2);
});

test('the place survives a switch, a reload, the raw view and the list at phone width', async () => {
  await server.runtime.import('short', longHistory(1));
  const { page, messages, shows, button } = await open('long');
  await shows('Answer 2000');
  while ((await placeIn(page)).boxId > 9700) {
    await messages.evaluate((view) => view.scrollBy(0, -1234));
    await frames(page);
  }
  const place = await placeIn(page);

  await page.goto(`${server.url}#conversation=short`);
  await shows(/^Answer 1$/);
  await page.goBack();
  await expect.poll(() => placeIn(page)).toEqual(place);
  await page.reload();
  await expect.poll(() => placeIn(page)).toEqual(place);
  await button('Raw boxes').click();
  await page.getByRole('region', { name: 'Boxes' }).waitFor();
  // The top of the view can be in the gap between two rows.
  await expect.poll(async () => (await placeIn(page))?.boxId).toBeOneOf([place.boxId - 1, place.boxId]);
  await button('Raw boxes').click();
  await messages.waitFor();
  await expect.poll(() => placeIn(page)).toEqual(place);
  await page.setViewportSize({ width: 375, height: 667 });
  await button('Show the conversations').press('Enter');
  await page.getByRole('dialog').waitFor();
  await frames(page);
  await page.keyboard.press('Escape');
  await button('Show the conversations').and(page.locator(':focus')).waitFor();
  await expect.poll(() => placeIn(page)).toEqual(place);
});

test('earlier boxes that fail to load are said to, and tried again', async () => {
  await server.runtime.import('failing', longHistory(60));
  const { page, messages, shows } = await open('failing');
  await shows('Answer 60');
  await page.route(/\/history\?/, (route) => route.abort(), { times: 1 });
  await messages.press('Home');
  await page.getByRole('alert').getByText('Earlier messages could not be loaded').waitFor();
  await shows(/^Question 1$/);
  expect(await page.getByRole('alert').count()).toBe(0);
});

test('a reply that is being read stays where it is when it ends, with its selection', async () => {
  await server.runtime.import('essay', longHistory(60));
  const { page, messages, send, shows, state } = await open('essay');
  await send('Write.');
  await shows('Paragraph 80.');
  const paragraph = messages.getByText('Paragraph 20.');
  const top = await paragraph.evaluate((element) => {
    element.scrollIntoView();
    getSelection().selectAllChildren(element);
    return element.getBoundingClientRect().top;
  });
  endReply();
  await state('Quiet');
  await frames(page);
  expect(Math.abs((await paragraph.boundingBox()).y - top)).toBeLessThan(2);
  expect(await page.evaluate(() => String(getSelection()))).toBe('Paragraph 20.');
});

test('a call that has waited since before the newest boxes can be reviewed', async () => {
  const chat = await server.runtime.conversation('waiting');
  await chat.send('Deploy.');
  await expect.poll(() => chat.status().calls[0]?.approval).toBeDefined();
  await Promise.all(Array.from({ length: 250 }, (_, index) => chat.send(`Remark ${index}`)));
  await expect.poll(() => chat.status().queued).toEqual([]);
  const { button, shows } = await open('waiting');
  await button('Review').click();
  await button('Approve').click();
  await shows('deployed');
});
