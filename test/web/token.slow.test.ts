import { expect, test } from 'vitest';
import { startModel } from '../support/harness.js';
import { startServer, TOKEN } from '../support/server.js';
import { openTab, shareServer } from './support.js';

const server = shareServer(() => 'Heard.');

test('the token screen takes an address, pasted or opened, and keeps the conversation asked for', async () => {
  await (await server.runtime.conversation('asked')).ask('Hello.');
  const { page, button, shows } = await openTab(server.url, 'conversation=asked');
  const paste = async (text) => {
    await page.getByLabel('Token or address').fill(text);
    await button('Continue').click();
  };
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Token or address');
  await paste(server.url);
  await page.getByRole('alert').getByText('neither a token nor an address').waitFor();
  await paste(`${server.url}#token=old`);
  await page.getByRole('alert').getByText('refused the last token').waitFor();
  await paste(`Meanwhile is at ${server.url}#token=${TOKEN} `);
  await shows('Heard.');

  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await page.getByLabel('Token or address').waitFor();
  await page.goto(`${server.url}#token=${TOKEN}`);
  await shows('Heard.');
  expect(page.url()).toBe(`${server.url}#conversation=asked`);
});

test('an old link signs out no tab, and a message that was sent with a replaced token waits for the new one', async () => {
  await server.runtime.conversation('tabs');
  const { page, send, shows, state, button } = await openTab(server.url, `token=${TOKEN}&conversation=tabs`);
  await state('Quiet');
  const other = await page.context().newPage();
  await other.goto(`${server.url}#token=old&conversation=tabs`);
  await other.getByRole('status').getByText('Quiet').waitFor();
  expect(await page.evaluate(() => Object.values(localStorage))).toEqual([TOKEN]);
  await other.close();

  const replaced = (route) => route.continue({ headers: { ...route.request().headers(), authorization: 'Bearer x' } });
  await page.route('**/messages?*', replaced, { times: 1 });
  await send('Still here.');
  await page.getByLabel('Token or address').fill(TOKEN);
  await button('Continue').click();
  await shows('Heard.');
  await state('Quiet');
  expect((await server.runtime.read('tabs')).map(({ contents }) => contents)).toEqual(['Still here.', 'Heard.']);
});

test('an open page outlives a restart with no token given, and keeps its draft through --new-token', async () => {
  const model = await startModel(({ message }) => `Heard ${message}`);
  const start = (...args) => startServer(model, args, { MEANWHILE_TOKEN: '' });
  const stop = ({ child, done }) => child.kill() && done;
  const first = await start();
  const port = ['--port', new URL(first.url).port];
  const { page, send, shows } = await openTab(first.url, `token=${first.token}`);
  await send('one');
  await shows('Heard one');
  await stop(first);
  await send('two');
  const second = await start(...port);
  await shows('Heard two');

  const box = page.getByRole('textbox', { name: 'Message' });
  await box.fill('Half a thought');
  await stop(second);
  const third = await start(...port, '--new-token');
  await page.getByLabel('Token or address').fill(third.output.stdout);
  await page.keyboard.press('Enter');
  await shows('Heard two');
  expect(await box.inputValue()).toBe('Half a thought');
});
