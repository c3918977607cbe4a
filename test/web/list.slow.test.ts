import { readFile } from 'node:fs/promises';
import { beforeAll, expect, test } from 'vitest';
import { agent, open } from '../../src/index.js';
import { call, calls, fail } from '../../src/testing/index.js';
import { deferred, eventOf, heldTool, stateOf } from '../support/harness.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer } from './support.js';

const build = heldTool('build');
const agents = [
  agent({ name: 'lead', tools: [build.tool, heldTool('deploy', { approval: true }).tool] }),
  agent({ name: 'reviewer', description: 'Reviews one change.' }),
];
const server = shareServer(
  ({ message }) => {
    if (message === 'Stall.') return fail('usageLimit');
    return ['build', 'deploy'].includes(message) ? calls([call(message)]) : 'Heard.';
  },
  { agents },
);

/** Three conversations that need a person, and then sixty newer ones. */
beforeAll(async () => {
  const { runtime, model } = server;
  const other = await open({ data: model.data, codex: model.codex, agents });
  await (await other.conversation('left', { title: 'Left behind' })).send('build');
  await build.started;
  await other.close({ drainMs: 0 });
  const asking = await runtime.conversation('asking', { title: 'Release' });
  await asking.send('deploy');
  await eventOf(asking, ({ type }) => type === 'approval');
  // Parking it later would make it one of the newest.
  await stateOf(asking, 'waiting');
  await asking.close();
  const stalled = await runtime.conversation('stalled', { title: 'Out of credit' });
  await stalled.send('Stall.');
  await stateOf(stalled, 'stalled');
  await (await runtime.conversation('old', { title: 'Old' })).ask('About pelicans.');
  for (let n = 1; n <= 60; n += 1) await runtime.conversation(`filler-${n}`, { resume: false, title: `Filler ${n}` });
});

async function openOn(id = '') {
  const tab = await openTab(server.url, `token=${TOKEN}&conversation=${id}`);
  const list = tab.page.getByRole('navigation', { name: 'Conversations' });
  const title = () => tab.page.getByRole('heading', { level: 1 }).textContent();
  return { ...tab, list, title, titles: () => list.locator('.title').allTextContents() };
}

/** Holds the page's requests of one kind until `release`. */
async function hold(page, method, pattern) {
  const released = deferred();
  const held = { count: 0, release: released.resolve };
  await page.route(pattern, async (route) => {
    if (route.request().method() === method) {
      held.count += 1;
      await released.promise;
    }
    await route.continue();
  });
  return held;
}

test('what needs a person is at the top however old, the rest is paged and searched, and a failure shows', async () => {
  const { page, list, titles, state, button } = await openOn('left');
  await state('Paused');
  expect((await list.getByRole('listitem').allTextContents()).slice(0, 5)).toEqual([
    'Needs you',
    expect.stringMatching(/^ReleaseNeeds approval/),
    expect.stringMatching(/^Out of creditStalled/),
    expect.stringMatching(/^Left behindPaused/),
    'Recent',
  ]);
  expect(await titles()).toHaveLength(53);
  await button('Show older').click();
  await expect.poll(titles).toHaveLength(64);
  expect(await button('Show older').count()).toBe(0);

  await page.getByRole('searchbox').fill('pelican');
  await expect.poll(titles).toEqual(['Old']);
  await state('Paused');
  await page.getByRole('searchbox').fill('walrus');
  await list.getByText('Nothing matches.').waitFor();

  await page.route('**/v1/conversations?*', (route) => route.abort());
  await page.reload();
  await list.getByRole('alert').getByText('The list cannot be loaded. The server cannot be reached.').waitFor();
  await page.unroute('**/v1/conversations?*');
  await page.getByRole('searchbox').fill('old');
  await list.getByRole('alert').waitFor({ state: 'detached' });
});

test('a new conversation picks its agent, is renamed, and is exported in full', async () => {
  const { page, send, shows, state, button, titles, title } = await openOn();
  await page.getByLabel('Agent').selectOption('reviewer');
  await page.getByText('Reviews one change.').waitFor();
  await send('Look at this.');
  await shows('Heard.');
  await state('Quiet');
  const field = page.getByRole('textbox', { name: 'Title' });
  for (const [text, key] of [
    ['Not this', 'Escape'],
    ['<b>PR 7</b>', 'Enter'],
  ]) {
    expect(await title()).toBe('Look at this.');
    await button('Rename').press('Enter');
    await field.fill(text);
    await field.press(key);
    await field.waitFor({ state: 'detached' });
    expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Rename');
  }
  await expect.poll(titles).toContain('<b>PR 7</b>');
  await expect.poll(title).toBe('<b>PR 7</b>');

  const [download] = await Promise.all([page.waitForEvent('download'), button('Export').click()]);
  const copy = await server.runtime.import('copy', await readFile(await download.path(), 'utf8'));
  expect(copy).toMatchObject({ agent: 'reviewer', title: '<b>PR 7</b>', boxCount: 2 });
});

test('a double click makes one fork, which links to its original; a slow fork or delete leaves the user be', async () => {
  const { runtime } = server;
  await (await runtime.conversation('plan', { title: 'The plan' })).ask('Plan.');
  const forks = async () => (await runtime.list()).filter(({ forkedFrom }) => forkedFrom);
  const { page, list, button, state, title } = await openOn('plan');
  const fork = button('Fork from here').first();
  await fork.dblclick();
  const original = page.getByRole('main').getByRole('link', { name: 'The plan' });
  await original.waitFor();
  // After a quick fork, the second click lands on the fork's own button.
  await fork.dispatchEvent('click', { detail: 2 });
  await list.getByRole('link', { name: /The plan.*Fork/ }).waitFor();
  await original.click();
  await original.waitFor({ state: 'detached' });
  expect(await forks()).toHaveLength(1);

  const forking = await hold(page, 'POST', '**/fork');
  await fork.click();
  await state('Forking…');
  await fork.click();
  const questions = [];
  page.on('dialog', (dialog) => questions.push(dialog.message()) && dialog.accept());
  await list.getByRole('link', { name: 'Filler 60' }).click();
  await expect.poll(title).toBe('Filler 60');
  const deleting = await hold(page, 'DELETE', '**/filler-60');
  await button('Delete').click();
  await state('Deleting…');
  await list.getByRole('link', { name: 'Filler 59' }).click();
  forking.release();
  deleting.release();
  await list.getByRole('link', { name: 'Filler 60' }).waitFor({ state: 'detached' });
  await expect.poll(() => list.getByRole('link', { name: /The plan.*Fork/ }).count()).toBe(2);
  expect([await title(), forking.count]).toEqual(['Filler 59', 1]);
  expect(questions).toEqual([expect.stringContaining('Delete “Filler 60” for good?')]);
});

test('a rename or a delete that fails after the user has left says so, and names its conversation', async () => {
  await server.runtime.conversation('kept', { title: 'Minutes' });
  const { page, list, button, state } = await openOn('kept');
  const left = deferred();
  await page.route('**/conversations/kept*', async (route) => {
    if (route.request().method() === 'GET') return route.continue();
    await left.promise;
    await route.fulfill({ status: 409, json: { error: { code: 'busy', message: 'It is open elsewhere.' } } });
  });
  page.on('dialog', (dialog) => dialog.accept());
  await button('Delete').click();
  await state('Deleting…');
  await button('Rename').click();
  await page.getByRole('textbox', { name: 'Title' }).fill('Agenda');
  await list.getByRole('link', { name: 'New conversation' }).click();
  await page.getByText('What needs doing?').waitFor();
  left.resolve();
  const alerts = async () => (await page.getByRole('alert').locator('p').allTextContents()).sort();
  await expect
    .poll(alerts)
    .toEqual([
      '“Minutes” was not deleted It is open elsewhere.',
      '“Minutes” was not renamed to “Agenda” It is open elsewhere.',
    ]);
  await button('Dismiss').first().click();
  await expect.poll(alerts).toHaveLength(1);
});
