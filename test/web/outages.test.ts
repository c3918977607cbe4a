import { describe, expect, test } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { call, pause, say } from '../../src/testing/index.js';
import { startProxy } from '../clients/support.js';
import { scratchFile } from '../support/command.js';
import { deferred, eventOf, openOn, startModel } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { serveRuntime, startServer, TOKEN } from '../support/server.js';
import { reloadWhenSaved } from './reload.js';
import { openTab, PHONE, shareServer } from './support.js';

let end = deferred();
const server = shareServer(({ message }) =>
  message === 'Write.' ? [say('Half a thought', { finished: false }), pause(end.promise)] : 'Heard.',
);
const stored = async (id) =>
  (await server.runtime.read(id)).filter(({ type }) => type === 'User Message').map(({ contents }) => contents);

/** Runs in the page. Its outbox pauses for 1.5 s between tries, and its events for 1 s before they connect again. */
function shortenRetries() {
  for (const name of ['setTimeout', 'setInterval']) {
    const start = window[name].bind(window);
    window[name] = (action, ms) => start(action, ms === 1000 || ms === 1500 ? 200 : ms);
  }
}

/** A phone's tab on a new conversation, behind a proxy that can be cut. */
async function openBehindProxy(id) {
  end = deferred();
  const chat = await server.runtime.conversation(id);
  const proxy = await startProxy(Number(new URL(server.url).port));
  const options = { ...PHONE, beforeLoad: shortenRetries };
  const tab = await openTab(`${proxy.url}/`, `token=${TOKEN}&conversation=${id}`, options);
  await tab.state('Quiet');
  return {
    ...tab,
    chat,
    box: tab.page.getByRole('textbox', { name: 'Message' }),
    alert: (text) => tab.page.getByRole('alert').filter({ hasText: text }),
    async cut() {
      proxy.down = true;
      proxy.cut();
      await tab.state('No connection');
    },
    mend: () => Object.assign(proxy, { down: false }),
  };
}

test('a Stop while the server is away is done on reconnecting, but never to newer work; a failed rename stays shown', async () => {
  const { page, chat, send, shows, button, alert, state, cut, mend } = await openBehindProxy('stop');
  await send('Write.');
  await shows('Half a thought');
  await cut();
  await button('Stop').press('Enter');
  await alert('Not stopped yet').waitFor();
  await button('Rename').press('Enter');
  await page.getByRole('textbox', { name: 'Title' }).fill('Essay');
  await page.keyboard.press('Enter');
  await alert('Not renamed to “Essay” The server cannot be reached.').waitFor();
  mend();
  await shows('Stopped before its end');
  await alert('Not stopped yet').waitFor({ state: 'detached' });
  expect(await alert('Not renamed').count()).toBe(1);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: 'Essay' }).waitFor();

  await send('Write.');
  await page.getByRole('article', { name: 'Reply in progress' }).waitFor();
  await cut();
  await button('Stop').click();
  await alert('Not stopped yet').waitFor();
  await chat.stop();
  await chat.send('Write.');
  mend();
  await alert('“Essay” was not stopped A newer message has come').waitFor();
  expect(chat.status().state).toBe('running');
  end.resolve();
  await state('Quiet');
});

test('a second Stop ends newer work while the answer to the first is still on its way', async () => {
  const { page, chat, send, shows, button, state } = await openBehindProxy('stop-twice');
  const [stopped, answers] = [deferred(), deferred()];
  const answerLate = async (route) => {
    const response = await route.fetch();
    stopped.resolve();
    await answers.promise;
    await route.fulfill({ response });
  };
  await page.route(/\/stop(\?|$)/, answerLate, { times: 1 });
  await send('Write.');
  await shows('Half a thought');
  await button('Stop').press('Enter');
  await stopped.promise;
  await state('Quiet');
  await chat.send('Write.');
  await page.getByRole('article', { name: 'Reply in progress' }).waitFor();
  await button('Stop').press('Enter');
  answers.resolve();
  await expect.poll(() => chat.status()).toMatchObject({ state: 'quiet', stopped: true });
});

test('a queued message shows its files, and a message can be withdrawn for as long as the model has not read it', async () => {
  const { page, chat, send, shows, button, box, state, alert, cut, mend } = await openBehindProxy('withdraw');
  const queued = page.getByRole('article', { name: 'Queued' });
  await send('Write.');
  await shows('Half a thought');
  const files = [
    { name: 'dot.png', mimeType: 'image/png', buffer: RED_DOT },
    { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('notes') },
  ];
  await page.locator('input[type=file]').setInputFiles(files);
  await send('Wrong files.');
  await queued.getByText('notes.txt').waitFor();
  await reloadWhenSaved(page);
  await expect.poll(() => queued.locator('.unsent-file').allInnerTexts()).toEqual(['dot.png', 'notes.txt']);
  // The server withdraws it, but the answer is lost.
  await page.route('**/withdraw/withdraw', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button('Withdraw').press('Enter');
  await expect.poll(() => box.and(page.locator(':focus')).inputValue()).toBe('Wrong files.');
  await alert('The message came back without dot.png, notes.txt.').waitFor();
  await expect.poll(() => page.locator('.queued').count()).toBe(0);

  await cut();
  await send('Never went out.');
  await button('Withdraw').click();
  await expect.poll(() => box.inputValue()).toBe('Never went out.');
  mend();
  await page.getByText('Reconnecting').waitFor({ state: 'detached' });

  const held = deferred();
  await page.route('**/messages?*', (route) => {
    held.resolve(route.request().postDataJSON());
    return route.abort();
  });
  await send('Held up by a proxy.');
  const { text, key } = await held.promise;
  await button('Withdraw').click();
  await expect.poll(() => box.inputValue()).toBe(text);
  await expect(chat.send(text, { key })).rejects.toMatchObject({ code: 'key_conflict' });
  end.resolve();
  await state('Quiet');

  await cut();
  await page.route('**/open', (route) =>
    route
      .fetch({
        url: `${server.url}v1/conversations/withdraw/open`,
        headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
      })
      .then((response) => route.fulfill({ response })),
  );
  await page.route('**/keys?*', (route) => route.fulfill({ json: { used: false } }));
  await page.route('**/messages?*', async (route) => {
    const { text, key } = route.request().postDataJSON();
    await chat.send(text, { key });
    await route.abort();
  });
  await send('Its answer is lost.');
  await eventOf(chat, ({ box }) => box?.contents === 'Heard.');
  await button('Withdraw').click();
  await page.getByText('Withdrawing…').waitFor();
  mend();
  await alert('The message was not withdrawn Too late').waitFor();
  expect([await box.inputValue(), await stored('withdraw')]).toEqual(['', ['Write.', 'Its answer is lost.']]);
});

test("a proxy's own page is no refusal: the message is tried again, and the next one waits for it", async () => {
  const { page, send } = await openBehindProxy('proxy');
  let tries = 0;
  await page.route('**/messages?*', (route) =>
    route.fulfill({ status: ++tries === 1 ? 500 : 404, body: '<h1>Oops</h1>' }),
  );
  await send('One.');
  await page.getByText('Trying again…').waitFor();
  await send('Two.');
  await page.getByText('Waiting for the message before it').waitFor();
  await expect.poll(() => tries).toBeGreaterThan(2);
  await page.unroute('**/messages?*');
  await expect.poll(() => stored('proxy')).toEqual(['One.', 'Two.']);
});

test("when the server is killed in mid-reply, the notice says what is not stored, and a log's end is kept", async () => {
  const model = await startModel(({ message, results }) => {
    if (results.length > 0) return 'It was cut off.';
    return message === 'Build.'
      ? call('build')
      : message && [say('Half a thought', { finished: false }), pause(60_000)];
  });
  const source = `export default [{ name: 'build', description: 'Build.', input: { type: 'object' },
    run: (_, { show }) => new Promise(() => { show('step 1'); process.on('SIGUSR2', () => show('step 1\\nstep 2')); }) }];`;
  const tools = ['--tools', await scratchFile(model, 'tools.mjs', source)];
  const first = await startServer(model, tools);
  const { page, send, shows, state, card } = await openTab(first.url, `token=${TOKEN}`, PHONE);
  await send('Build.');
  await shows('step 1');
  await send('Talk.');
  await shows('Half a thought');
  first.child.kill('SIGUSR2');
  await shows('step 2');
  first.child.kill('SIGKILL');
  await first.done;
  await state('No connection');
  expect(await page.getByRole('alert').filter({ hasText: 'Reconnecting' }).textContent()).toContain(
    'The unfinished reply is not stored.',
  );
  await startServer(model, [...tools, '--port', new URL(first.url).port]);
  await shows('It was cut off.');
  expect(await card('build').textContent()).toMatch(/Outcome unknown.*step 2/);
});

describe.skipIf(noPostgres)('on PostgreSQL', () => {
  const database = usePostgres();

  test('the page says that the database is down before any request of its own has been given up', async () => {
    const model = await startModel(() => 'Heard.');
    const runtime = await openOn(model, { store: postgres(await database.database()) });
    await runtime.conversation('chat');
    const { page, send, shows, state } = await openTab((await serveRuntime(runtime)).url);
    await state('Quiet');
    await page.evaluate(() => {
      const look = () => {
        if (/cannot be reached|No connection/.test(document.body.textContent)) window.blamed = true;
      };
      new MutationObserver(look).observe(document.body, { subtree: true, childList: true, characterData: true });
    });
    await database.stop();
    await send('Hello.');
    await state('No database');
    await page.getByText('The database is down. Trying again…').waitFor();
    await database.start();
    await shows('Heard.');
    await expect.poll(() => page.getByRole('alert').count()).toBe(0);
    expect(await page.evaluate(() => window.blamed)).toBeUndefined();
  });
});
