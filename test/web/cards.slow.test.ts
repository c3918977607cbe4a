import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { call, calls, pause, say } from '../../src/testing/index.js';
import { deferred, resultsOf } from '../support/harness.js';
import { lines, replies, server, spaceBelow, start, workspace } from './cards-support.js';
import { violationsIn } from './support.js';

test.each([30_000, -30_000])("with a browser clock %i ms off, a running call has the server's age", async (skew) => {
  const { page, chat, run, card } = await start(calls([call('build')]));
  await run();
  await page.addInitScript((ms) => {
    const { now } = Date;
    Date.now = () => now() + ms;
  }, skew);
  await page.reload();
  const [{ calledAt }] = (await chat.status()).calls;
  const age = async () => Number.parseFloat(await card('build').locator('.call-time').textContent()) * 1000;
  await expect.poll(age).toBeGreaterThan(0);
  expect(await age()).toBeLessThan(Date.now() - calledAt + 100);
});

test("a call's length is the same while its result is queued, after a reload, once stored and in an import", async () => {
  const { page, chat, ask, run, card, shows } = await start(calls([call('build')]));
  const { finish } = await run();
  const rest = deferred();
  await ask([say('Meanwhile.'), pause(rest.promise)]);
  await shows('Meanwhile.');
  finish('built');
  const length = async () => {
    await card('build').getByRole('img', { name: 'Done' }).waitFor();
    return card('build').locator('.call-time').textContent();
  };
  const first = await length();
  expect(Number.parseFloat(first)).toBeGreaterThan(0);
  await page.reload();
  expect([await length(), resultsOf(await chat.boxes())]).toEqual([first, []]);
  rest.resolve();
  await chat.settled();
  await page.reload();
  expect(await length()).toBe(first);

  await server.runtime.import('copy', server.runtime.export(chat.id, { full: false }));
  await page.goto(`${server.url}#conversation=copy`);
  await page.reload();
  expect(await length()).toBe(first);
});

test('a stopped reply stays, marked, and Go on answers the message that was queued', async () => {
  const half = [say('Half a thought', { finished: false }), pause(deferred().promise)];
  const { page, send, shows, state, button, notice, replies: shown } = await start(half);
  await shows('Half a thought');
  await send('And this?');
  await shows('Queued');
  await button('Stop').click();
  await notice('Stopped').waitFor();
  await page.reload();
  await button('Go on').dblclick();
  await shows('Going on.');
  await state('Quiet');
  expect(await shown()).toEqual(['Half a thoughtStopped before its end', 'Going on.']);
  await notice('Stopped').waitFor({ state: 'detached' });
  expect(server.model.requests.at(-1).text).toMatch(/the user stopped it.*Half a thought.*And this\?.*Go on\./s);
});

test('a card stays under the pointer while notices, lanes and rows come and go, and then the end is followed', async () => {
  const filler = lines(1, 30).replaceAll('\n', '\n\n');
  const { page, ask, card, button, shows, notice, messages } = await start([filler, calls([call('deploy')])]);
  await button('Approve').click({ trial: true });
  await button('Approve').hover();
  const top = async () => Math.round((await card('deploy').boundingBox()).y);
  const before = await top();
  await ask([filler, 'The last line.', calls([call('job'), call('job')])]);
  await card('job').nth(1).waitFor();
  await page.locator('button.lane').nth(2).waitFor();
  expect(Math.abs((await top()) - before)).toBeLessThan(2);
  await page.mouse.move(0, 0);
  await expect.poll(() => spaceBelow(messages)).toBeLessThan(2);

  await button('Deny').click();
  await button('Latest').click();
  await ask(calls([call('deploy', { to: 'last' })]));
  await shows('last');
  await button('Approve').click({ trial: true });
  const last = async () => Math.round((await card('deploy').last().boundingBox()).y);
  const asking = await last();
  await button('Approve').click();
  await notice('needs approval').waitFor({ state: 'detached' });
  expect(Math.abs((await last()) - asking)).toBeLessThan(2);
});

test('a deferred call and a sub-agent have lanes, a lane opens its card, and the child opens from that', async () => {
  replies.set('Build it.', calls([call('build')]));
  const { page, card } = await start(calls([call('job', { commit: 'abc' }), call('helper', { task: 'Build it.' })]));
  const lanes = page.locator('button.lane');
  await expect.poll(() => lanes.allTextContents()).toEqual(['job abcWaiting', 'helper sub-agent: Build it.Waiting']);
  await lanes.last().click();
  await card('helper').getByRole('definition').getByText('Build it.').waitFor();
  await card('helper').getByRole('link').click();
  await card('build').getByRole('img', { name: 'Running' }).waitFor();
});

test('a Cancel that comes too late says so, and the card keeps its result', async () => {
  const { page, chat, run, card, button, notice } = await start(calls([call('build')]));
  const { finish } = await run();
  await page.route(/\/cancel\b/, async (route) => {
    finish('9 pages');
    await chat.settled();
    await route.continue();
  });
  await button('Cancel').click();
  expect(await notice('Too late to cancel').textContent()).toContain('build had already ended.');
  await card('build').getByRole('img', { name: 'Done' }).waitFor();
  expect(await card('build').textContent()).toContain('9 pages');
  await button('Dismiss').click();
  await notice('Too late').waitFor({ state: 'detached' });
});

test("a long state leaves room for the list's time, and at 375 px for the link to a fork's original", async () => {
  const { page, chat, shows, state } = await start('Heard.');
  await shows('Heard.');
  await chat.settled();
  await server.runtime.fork(chat.id, 'fork');
  const fork = await server.runtime.conversation('fork');
  replies.set('Start three.', calls([call('build'), call('job'), call('job')]));
  await fork.send('Start three.');
  await page.goto(`${server.url}#conversation=${fork.id}`);
  await state('1 tool running, 2 results to come');
  const row = page.locator('a[aria-current]');
  const label = await row.getByText('1 tool running, 2 results to come').boundingBox();
  expect(label.x + label.width).toBeLessThanOrEqual((await row.locator('time').boundingBox()).x);

  await page.setViewportSize({ width: 375, height: 667 });
  const facts = page.locator('.heading .facts');
  const [link, whole] = [await facts.getByRole('link').boundingBox(), await facts.boundingBox()];
  expect(link.x + 20).toBeLessThan(whole.x + whole.width);
});

test.for([
  ['light and wide', { colorScheme: 'light', viewport: { width: 1280, height: 2000 } }],
  ['dark and narrow', { colorScheme: 'dark', viewport: { width: 375, height: 2000 } }],
])('axe finds no fault in any kind of card, open or ended, %s', async ([, options]) => {
  await writeFile(join(workspace, 'notes.txt'), lines(1, 40));
  replies.set('Build it.', calls([call('build')]));
  const list = [
    call('build', { target: 'docs' }),
    call('write_file', { path: 'notes.txt', content: lines(30, 45) }),
    call('shell', { command: 'make install', unsandboxed: true }),
    call('job', { commit: 'abc' }),
    call('helper', { task: 'Build it.' }),
  ];
  const read = calls([call('read_file', { path: 'notes.txt' })]);
  const { page, chat, ask, run, card, button, shows, notice } = await start(read, {
    ...options,
    reducedMotion: 'reduce',
  });
  await chat.settled();
  await ask(calls(list));
  (await run()).show(lines(1, 300));
  await card('build').locator('summary').click();
  await shows('line 300');
  await card('helper').getByRole('link').waitFor();
  await notice('2 calls need approval').waitFor();
  await button('Approve').last().click({ trial: true });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(options.viewport.width);
  const found = await violationsIn(page);

  await card('shell').getByRole('button', { name: 'Deny' }).press('Enter');
  await card('write_file').getByRole('button', { name: 'Approve' }).press('Enter');
  await card('write_file').getByRole('img', { name: 'Done' }).waitFor();
  await button('Stop').click();
  await card('build').getByRole('img', { name: 'Stopped' }).waitFor();
  await notice('Stopped').waitFor();
  expect([...found, ...(await violationsIn(page))]).toEqual([]);
});
