import { expect, onTestFinished, test } from 'vitest';
import { createHandler } from '../../src/server/index.js';
import { listen } from '../../src/server/listen.js';
import { call } from '../../src/testing/index.js';
import { browserPath, launchBrowser, NO_BROWSER } from '../support/browser.js';
import { startCommand } from '../support/command.js';
import { openOn, startModel } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { versionsOf } from '../support/released-programs.js';

async function openPage(skip) {
  skip(!browserPath && !process.env.CI, NO_BROWSER);
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(15_000);
  return page;
}

const VERSIONS = versionsOf('react-chat/server.js', 'react-chat/app.jsx', 'react-chat/index.html');

test.for(VERSIONS)(
  'the React example approves a job, talks during it, reloads and stops it (%s)',
  async ([, main], { skip }) => {
    const page = await openPage(skip);
    const faults = [];
    page.on('pageerror', (error) => faults.push(error));
    const model = await startModel(({ message, images }) => {
      if (message === 'Render it.') return call('render', { frames: 600 });
      return message ? `I see ${images.length} picture.` : undefined;
    });
    const server = startCommand(model, [], { main, env: { PORT: '0' } });
    await page.goto((await server.printed(/(http:\S+)\n/))[1]);
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    const send = async (text) => {
      await page.getByLabel('Message').fill(text);
      await press('Send');
    };

    await send('Render it.');
    await press('Approve');
    await page.getByText(/Frame \d+ of 600/).waitFor();
    await page.getByLabel('Files').setInputFiles({ name: 'dot.png', mimeType: 'image/png', buffer: RED_DOT });
    await send('Look.');
    await page.getByText('I see 1 picture.').waitFor();

    await page.reload();
    await page.getByRole('status').getByText('streaming').waitFor();
    expect(await page.getByAltText('dot.png').evaluate((image) => image.naturalWidth)).toBe(1);
    const frame = await page.getByText(/Frame \d+ of 600/).textContent();
    await page
      .getByText(/Frame \d+ of 600/)
      .filter({ hasNotText: frame })
      .waitFor();
    await press('Stop');
    await page
      .locator('section')
      .getByText(/stopped/i)
      .waitFor();
    await page.getByRole('status').getByText('ready').waitFor();
    expect(await page.locator('article').allTextContents()).toEqual([
      'Render it.',
      expect.stringMatching(/^render {"frames":600}/),
      'Look.',
      'I see 1 picture.',
    ]);
    expect(faults).toEqual([]);
  },
);

test("a browser lets a listed origin use a user's cookie, and no other", async ({ skip }) => {
  const page = await openPage(skip);
  const serve = async (handler) => {
    const listener = await listen(handler, '127.0.0.1', 0);
    onTestFinished(() => listener.close(Promise.resolve()));
    return `http://127.0.0.1:${listener.port}`;
  };
  const signIn = async () => new Response('Hello.', { headers: { 'Set-Cookie': 'session=acme', Connection: 'close' } });
  const [listed, other] = [await serve(signIn), await serve(signIn)];
  const runtime = await openOn(await startModel([]));
  const asked = [];
  const authorize = ({ method, headers }) => {
    asked.push(method);
    return headers.get('Cookie') === 'session=acme' && { context: { tenant: 'acme' } };
  };
  const api = await serve(createHandler(runtime, { authorize, cors: [listed] }));
  const request = (path, init) =>
    page.evaluate(
      ([url, init]) =>
        fetch(url, { ...init, credentials: 'include' }).then(
          ({ status }) => status,
          () => 'blocked',
        ),
      [`${api}/v1/conversations/${path}`, init],
    );

  await page.goto(listed);
  expect(await request('chat', { method: 'PUT' })).toBe(201);
  await page.goto(other);
  expect(await request('chat', { method: 'DELETE' })).toBe('blocked');
  await request('chat/stop', { method: 'POST', mode: 'no-cors' });
  await request('chat/export', { mode: 'no-cors' });
  expect(asked).toEqual(['PUT']);
  await page.context().browser().close();
});
