import { beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { call, calls } from '../../src/testing/index.js';
import { askUser } from '../../src/tools/index.js';
import { openOn } from '../support/harness.js';
import { longHistory } from '../support/long-history.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { openTab, PHONE, placeIn, shareServer, violationsIn } from './support.js';

const deploy = tool({ name: 'deploy', description: 'Deploys.', input: z.object({}), approval: true, run: () => 'ok' });
const helper = agent({ name: 'helper', description: 'Helps.', tools: [deploy] });
const middle = agent({ name: 'middle', description: 'Passes on.', tools: [subagent(helper)] });
const agents = [agent({ name: 'lead', tools: [askUser(), subagent(helper), subagent(middle)] })];
const server = shareServer(
  ({ message, results }) => {
    if (results.length > 0) return 'Done.';
    if (message === 'Ask.')
      return calls([call('helper', { task: 'Deploy.' }), call('ask_user', { question: 'Which?' })]);
    if (message === 'Nest.') return calls([call('middle', { task: 'Pass it on.' })]);
    if (message?.includes('Pass it on.')) return calls([call('helper', { task: 'Deploy.' })]);
    if (message === 'Delegate.') return calls([call('helper', { task: 'Help.' })]);
    return message?.includes('Deploy.') ? calls([call('deploy')]) : message && `Re: ${message}`;
  },
  { agents },
);
beforeAll(() => server.runtime.import('long', longHistory(1000), { title: 'Long' }));
const open = (id, options = PHONE) => openTab(server.url, `token=${TOKEN}&conversation=${id}`, options);

test("on a phone, Back closes the list first and returns to the reader's place, and Tab enters the messages there", async () => {
  await server.runtime.import('short', longHistory(1), { title: 'Short' });
  const { page, shows, button, messages } = await open('long');
  const list = page.getByRole('dialog');
  await shows('Answer 1000');
  while ((await placeIn(page)).boxId > 4800) {
    await messages.evaluate((view) => view.scrollBy(0, -3000));
    await button('Latest').waitFor();
  }
  await page.keyboard.press('PageUp');
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  const place = await placeIn(page);

  const focusIsInView = () =>
    messages.evaluate((view) => {
      const [own, frame] = [document.activeElement.getBoundingClientRect(), view.getBoundingClientRect()];
      return view.contains(document.activeElement) && own.bottom > frame.top && own.top < frame.bottom;
    });
  while ((await messages.locator(':focus').count()) === 0) await page.keyboard.press('Shift+Tab');
  expect([await focusIsInView(), await placeIn(page)]).toEqual([true, place]);
  await messages.press('Tab');
  expect([await focusIsInView(), await placeIn(page)]).toEqual([true, place]);

  await button('Show the conversations').press('Enter');
  await list.getByRole('link', { name: 'Short' }).press('Enter');
  await shows(/^Answer 1$/);
  await button('Show the conversations').click();
  await list.waitFor();
  await page.goBack();
  await shows(/^Answer 1$/);
  await page.goBack();
  await expect.poll(() => placeIn(page)).toEqual(place);

  // After this reload, the messages load while the list covers them.
  await button('Show the conversations').click();
  await page.reload();
  await page.locator('.row').first().waitFor({ state: 'attached' });
  await list.getByRole('link', { name: 'Long' }).click();
  await expect.poll(() => placeIn(page)).toEqual(place);
});

test("a reason and an answer outlast scrolling far away and a sub-agent's link", async () => {
  await server.runtime.import('asking', longHistory(60));
  const { page, send, messages, card } = await open('asking');
  const [reason, answer] = [page.getByLabel('Reason'), page.getByLabel('Your answer')];
  await send('Ask.');
  await reason.fill('Not on a Friday');
  await answer.fill('The blue one');
  await messages.press('Home');
  await reason.waitFor({ state: 'detached' });
  await messages.press('End');
  await card('helper').getByRole('link').first().click();
  await page.getByText('Sub-agent of').waitFor();
  expect(await reason.inputValue()).toBe('Not on a Friday');
  await page.goBack();
  expect([await answer.inputValue(), await reason.inputValue()]).toEqual(['The blue one', 'Not on a Friday']);
});

test('each fork says where it forked, one at your own message can go on, and a search starts at the top', async () => {
  const { runtime } = server;
  for (let n = 0; n < 30; n += 1) await runtime.conversation(`menu-${n}`, { title: `Café ${n}` });
  const plan = await runtime.conversation('plan', { title: 'Plan' });
  for (const text of ['First.', 'Second.']) await plan.ask(text);
  for (const at of [1, 2, 3]) await runtime.fork('plan', `fork-${at}`, { at });
  const { page, button, shows } = await open('fork-3');
  await button('Go on').waitFor();
  await button('Go on').press('Enter');
  await shows('Re: Go on.');
  await button('Go on').waitFor({ state: 'detached' });

  await button('Show the conversations').click();
  const rows = page.getByRole('dialog').getByRole('list');
  await expect
    .poll(() => rows.getByRole('link', { name: /Fork at/ }).allTextContents())
    .toEqual([/box 3.*“Second.”/, /box 2.*“Re: First.”/, /box 1.*“First.”/].map((each) => expect.stringMatching(each)));
  expect(await violationsIn(page)).toEqual([]);
  await rows.evaluate((list) => list.scrollTo(0, list.scrollHeight));
  await page.getByRole('searchbox').fill('cafe');
  await expect.poll(() => rows.getByRole('link').count()).toBe(30);
  expect(await rows.evaluate((list) => list.scrollTop)).toBe(0);
  await page.getByRole('searchbox').fill('menu-7');
  await expect.poll(() => rows.locator('.title').allTextContents()).toEqual(['Café 7']);
});

test('one tab notifies of what needs the user or has finished, but not in the conversation that they are reading', async () => {
  const [read, other] = await Promise.all(
    ['read', 'other'].map((id) => server.runtime.conversation(id, { title: id })),
  );
  const beforeLoad = () => {
    // A browser with no screen allows none.
    window.Notification = class {
      static get permission() {
        return localStorage.getItem('permission') ?? 'default';
      }
      static requestPermission = async () => Notification.permission;
      constructor(title, { body }) {
        window.latest = this;
        window.onNotification(`${title}: ${body}`);
      }
      close() {}
    };
  };
  const { page, shows } = await open('read', { beforeLoad });
  const shown = [];
  const context = page.context();
  await context.exposeFunction('onNotification', (text) => shown.push(text));
  const choice = page.getByRole('checkbox', { name: 'Notify me' });
  await choice.press('Space');
  await page.getByRole('alert').getByText('has not allowed notifications').waitFor();
  expect(await choice.isChecked()).toBe(false);
  await page.evaluate(() => localStorage.setItem('permission', 'granted'));
  await Promise.all([page.waitForResponse(/activity\/events/), choice.press('Space')]);
  const second = await context.newPage();
  await second.goto(server.url);
  await second.getByRole('checkbox', { checked: true }).waitFor();

  await read.ask('Quietly.');
  await shows('Re: Quietly.');
  await other.ask('<b>Hello</b>');
  await other.send('Ask.');
  await expect
    .poll(() =>
      shown
        .slice(1)
        .map((text) => text.replace(/^Deploy\.|^.*Deploy\./, 'child'))
        .sort(),
    )
    .toEqual(['child: deploy needs approval.', 'other: A question: Which?', 'other: Finished: Re: <b>Hello</b>']);
  await page.evaluate(() => window.latest.onclick());
  await page.getByRole('heading', { level: 1, name: 'other' }).waitFor();

  // The request of a sub-agent's own sub-agent leads to the conversation at the top.
  await (await server.runtime.conversation('top', { title: 'top' })).send('Nest.');
  await expect.poll(() => shown.filter((text) => text.endsWith('deploy needs approval.'))).toHaveLength(2);
  await page.evaluate(() => window.latest.onclick());
  await page.getByRole('heading', { level: 1, name: 'top', exact: true }).waitFor();
});

test("an export is imported with its sub-agents into the tenant's scope, and a bad or large one is refused with the cause", async () => {
  const source = await server.runtime.conversation('source', { context: { tenant: 'rival' } });
  await source.ask('Delegate.');
  let exported = '';
  for await (const line of server.runtime.export('source')) exported += line;
  const scopes = {
    importer: { context: { tenant: 'acme' }, can: ['import'] },
    reader: { context: { tenant: 'acme' } },
  };
  const authorize = ({ headers }) => scopes[headers.get('Authorization')?.replace('Bearer ', '')];
  const runtime = await openOn(server.model, { agents });
  const { url } = await serveRuntime(runtime, { token: undefined, authorize, maxBodyBytes: 2 ** 20 });
  const { page, button, shows, card } = await openTab(url, 'token=importer', PHONE);
  const pick = async (contents) => {
    const [chooser] = await Promise.all([
      page.waitForEvent('filechooser'),
      button('Import a conversation').press('Enter'),
    ]);
    await chooser.setFiles({ name: 'chat.jsonl', mimeType: 'text/plain', buffer: Buffer.from(contents) });
  };
  for (const [contents, cause] of [
    [exported.slice(0, -40), /is not valid|cut short/],
    ['"'.repeat(600_000), /needs 1.15 MB to send, and the server's limit is 1 MB/],
    [Buffer.from(`\ufeff${exported}`, 'utf16le'), /save the file as UTF-8/],
  ]) {
    await pick(contents);
    await page.getByRole('alert').getByText(cause).waitFor();
  }
  expect(await runtime.list({ context: { tenant: 'acme' } })).toEqual([]);

  await pick(`\ufeff${exported.replaceAll('\n', '\r\n')}`);
  await shows('Done.');
  await card('helper').getByRole('link').first().click();
  await shows(/^Re: .*Help\./);
  expect(await runtime.list({ context: { tenant: 'acme' } })).toHaveLength(2);

  await page.goto(`${url}#token=importer`);
  await pick(exported.replace('"agent":"lead"', '"agent":"elsewhere"'));
  await page.getByRole('alert').getByText('elsewhere').waitFor();
  await button('Import it for the agent lead').press('Enter');
  await shows('Done.');

  const reader = await openTab(url, 'token=reader');
  await reader.page
    .getByRole('link', { name: /Delegate/ })
    .first()
    .waitFor();
  expect(await reader.button('Import a conversation').count()).toBe(0);
});
