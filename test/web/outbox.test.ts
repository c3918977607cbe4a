import { readFile, truncate } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { scratchFile } from '../support/command.js';
import { deferred } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { pdfOf } from '../support/pdf.js';
import { TOKEN } from '../support/server.js';
import { reloadWhenSaved } from './reload.js';
import { openTab, shareServer } from './support.js';

const server = shareServer(() => 'Heard.', { limits: { attachments: 3 } });
const MB = 2 ** 20;
const file = (name, contents) => ({ name, mimeType: 'application/octet-stream', buffer: Buffer.from(contents) });
const picture = (name, size) => file(name, Buffer.concat([RED_DOT], size));
const refuse = (route) =>
  route.fulfill({ status: 409, json: { error: { code: 'busy', message: 'It is open elsewhere.' } } });

async function stored(id) {
  return (await server.runtime.read(id)).filter(({ type }) => type === 'User Message').map(({ contents }) => contents);
}

/** A tab on a new, empty conversation, or without an ID on the first screen. */
async function openOn(id = '') {
  if (id) await server.runtime.conversation(id, { title: id });
  const tab = await openTab(server.url, `token=${TOKEN}&conversation=${id}`);
  const { page } = tab;
  if (id) await tab.state('Quiet');
  return {
    ...tab,
    box: page.getByRole('textbox', { name: 'Message' }),
    unsent: page.getByRole('article', { name: 'Not sent yet' }),
    attach: (files) => page.locator('input[type=file]').setInputFiles(files),
    chosen: () => page.getByRole('list', { name: 'Files to send' }).getByRole('listitem').allInnerTexts(),
    async switchTo(name) {
      await page.getByRole('link', { name }).click();
      await page.getByRole('heading', { level: 1, name: name === 'New conversation' ? 'What needs' : name }).waitFor();
    },
  };
}

test('a file or a message that is over a limit is refused by name, with the limit, and the rest is kept', async () => {
  const { page, attach, chosen, box, send } = await openOn('limits');
  const problem = () => page.getByRole('alert').textContent();
  const huge = await scratchFile(server.model, 'huge.log', '');
  await truncate(huge, 600 * MB);
  const paths = (...files) => Promise.all(files.map(({ name, buffer }) => scratchFile(server.model, name, buffer)));
  await attach([
    huge,
    ...(await paths(
      file('app.bin', [0x7f, 0, 1]),
      file('long.txt', 'x'.repeat(500_001)),
      picture('a.png', 15 * MB),
      picture('b.png', 10 * MB),
      ...['1.txt', '2.txt', '3.txt'].map((name) => file(name, 'x')),
    )),
  ]);
  expect((await problem()).split('\n')).toEqual([
    'Not attached. huge.log is 600 MB, and the limit for a file is 20 MB.',
    'Not attached. app.bin is not UTF-8 text, as it holds a NUL byte. If it is a text, save it as UTF-8.',
    'Not attached. With long.txt the message has 500,001 characters of text, and the limit is 500,000 (about 0.47 MB).',
    'Not attached. With b.png the message has 25.1 MB in all, and the limit is 24 MB.',
    'Not attached. With 3.txt the message has 4 files, and the limit is 3.',
  ]);
  expect(await chosen()).toEqual(['a.png', '1.txt', '2.txt']);

  await send('words '.repeat(90_000));
  await expect.poll(problem).toMatch(/^Not sent. The message has 540,002 characters/);
  expect(await box.inputValue()).toHaveLength(540_000);
  expect(await stored('limits')).toEqual([]);
});

test('a long draft and its files outlive a switch and a reload, and a file comes back with the same bytes', async () => {
  const { page, attach, chosen, box, switchTo, button, shows } = await openOn('drafts');
  const [text, csv] = ['words '.repeat(20_000), file('prices.csv', '\ufeffé,€\r\n1,2\r\n')];
  await attach([csv, file('dot.png', RED_DOT)]);
  await box.fill(text);
  await switchTo('New conversation');
  expect([await box.inputValue(), await chosen()]).toEqual(['', []]);
  await switchTo('drafts');
  await reloadWhenSaved(page);
  expect([await box.inputValue(), await chosen()]).toEqual([text, ['prices.csv', 'dot.png']]);

  await box.press('Enter');
  await shows('Heard.');
  expect(await stored('drafts')).toEqual([text]);
  for (const { name, buffer } of [csv, file('dot.png', RED_DOT)]) {
    const [download] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
    expect(await readFile(await download.path())).toEqual(buffer);
  }
});

test('a PDF and UTF-16 text are sent as their text, and half a picture is refused as it is chosen', async () => {
  const { page, attach, box, button, shows } = await openOn('formats');
  const utf16 = file('log.txt', Buffer.from('\ufeffé', 'utf16le'));
  await attach([file('terms.pdf', pdfOf(['Terms'])), utf16, file('half.png', RED_DOT.subarray(0, 45))]);
  expect(await page.getByRole('alert').textContent()).toMatch('half.png is a damaged PNG image: it is cut short.');
  await box.press('Enter');
  await shows('Heard.');
  const saved = [];
  for (const name of ['terms.pdf', 'log.txt']) {
    const [download] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
    saved.push(download.suggestedFilename(), await readFile(await download.path(), 'utf8'));
  }
  expect(saved).toEqual(['terms.pdf.txt', '[Page 1 of 1]\nTerms\n', 'log.txt', 'é']);
});

test('a message whose answer is lost shows once and is stored once, through a reload and from two tabs', async () => {
  const { page, send, box, shows, unsent, messages } = await openOn('lost');
  const other = await page.context().newPage();
  await other.goto(page.url());
  await other.getByText('Quiet').first().waitFor();
  const keys = [];
  let losing = true;
  await page.context().route('**/messages?*', async (route) => {
    const response = await route.fetch();
    keys.push(route.request().postDataJSON().key);
    await (losing ? route.abort() : route.fulfill({ response }));
  });
  await send('Once.');
  await shows('Heard.');
  await page.getByRole('link', { name: /lost.*Not sent/ }).waitFor();
  expect(await messages.getByText('Once.').count()).toBe(1);

  await reloadWhenSaved(page);
  await shows('Heard.');
  expect(await box.inputValue()).toBe('');
  await box.press('Enter');
  // The same words again are another message, and the first is not taken for it.
  await send('Once.');
  await other.getByRole('article', { name: 'Not sent yet' }).waitFor();
  expect(await messages.getByText('Once.').count()).toBe(2);
  losing = false;
  await expect.poll(() => stored('lost')).toEqual(['Once.', 'Once.']);
  await unsent.waitFor({ state: 'detached' });
  expect(keys.length).toBeGreaterThan(2);
  expect(new Set(keys).size).toBe(2);
});

test('while the server hangs, messages show at once, say so, and queue in order; a switch touches no draft', async () => {
  const { page, send, box, unsent, switchTo, attach } = await openOn('hang');
  await page.clock.install();
  const [hung, answering] = [deferred(), deferred()];
  await page.route('**/v1/**', async (route) => {
    if (route.request().url().includes('/hang/open')) hung.resolve();
    await answering.promise;
    await route.continue();
  });
  await attach([file('notes.txt', 'notes')]);
  await send('One.');
  await unsent.waitFor();
  await send('Two.');
  await expect.poll(() => unsent.allTextContents()).toEqual(['One. notes.txtSending…Withdraw', 'Two.Sending…Withdraw']);
  await hung.promise;
  await page.clock.fastForward(5000);
  await unsent.getByRole('alert').getByText('The server cannot be reached. Trying again…').waitFor();
  await send('Three.');
  await box.fill('One. Newer');
  await switchTo('New conversation');
  await box.fill('Elsewhere');

  answering.resolve();
  await expect.poll(() => stored('hang')).toEqual(['One.', 'Two.', 'Three.']);
  expect((await server.runtime.read('hang'))[1].contents).toContain('notes.txt');
  expect(await box.inputValue()).toBe('Elsewhere');
  await switchTo('hang');
  expect(await box.inputValue()).toBe('One. Newer');
});

test('a first message that is refused leaves no conversation, and can be edited, tried again or discarded', async () => {
  const { page, send, box, unsent, button, shows, attach, chosen } = await openOn();
  const ids = async () => (await server.runtime.list()).map(({ id }) => id).sort();
  const before = await ids();
  await page.route('**/messages?*', refuse);
  await attach([file('notes.txt', 'notes')]);
  await send('Hello.');
  await unsent.getByText('Not sent. It is open elsewhere.').waitFor();
  expect(await ids()).toEqual(before);

  await reloadWhenSaved(page);
  await button('Edit').click();
  await page.getByText('What needs doing?').waitFor();
  expect([await box.inputValue(), await chosen()]).toEqual(['Hello.', ['notes.txt']]);
  await box.press('Enter');
  await button('Try again').waitFor();
  await send('Never mind.');
  await button('Discard').nth(1).click();
  await page.unroute('**/messages?*');
  await button('Try again').click();
  await shows('Heard.');
  const made = (await ids()).filter((id) => !before.includes(id));
  expect(await Promise.all(made.map(stored))).toEqual([['Hello.']]);
  expect(await unsent.count()).toBe(0);
});

test('a message that is stored stays in its place on screen until the events show it, and then shows once', async () => {
  const { page, send, attach, unsent } = await openOn();
  const streaming = deferred();
  await page.route('**/events?*', (route) => streaming.promise.then(() => route.continue()));
  await attach([file('minutes.txt', 'minutes')]);
  await page.getByRole('list', { name: 'Files to send' }).waitFor();
  await send('');
  const sent = page.getByRole('article', { name: 'Sent', exact: true });
  await sent.getByText('minutes.txt').waitFor();
  await page.getByRole('heading', { level: 1, name: 'minutes.txt' }).waitFor();
  const [top, bubble] = await Promise.all([page.locator('header.top').boundingBox(), sent.boundingBox()]);
  expect(bubble.y).toBeGreaterThan(top.y + top.height);
  await send('And this.');
  await sent.getByText('And this.').waitFor();

  streaming.resolve();
  await page.getByRole('article', { name: 'You' }).getByText('And this.').waitFor();
  expect([await sent.count(), await unsent.count()]).toEqual([0, 0]);
});

test('a draft outlives a conversation that is deleted elsewhere, and can start a new one', async () => {
  const { page, box, button, unsent } = await openOn('gone');
  await box.fill('Half a thought');
  await server.runtime.delete('gone');
  await page.getByText('There is no such conversation.').waitFor();
  await box.press('Enter');
  await unsent.getByText('Not sent.').waitFor();
  await button('Edit').click();
  await page.getByText('What needs doing?').waitFor();
  expect(await box.inputValue()).toBe('Half a thought');
  await expect(server.runtime.describe('gone')).rejects.toMatchObject({ code: 'not_found' });
});

test('a browser that cannot save a draft says so, and still sends it', async () => {
  const { page, box, shows } = await openOn('full');
  await page.evaluate(() => {
    IDBObjectStore.prototype.put = () => {
      throw new DOMException('It is full.', 'QuotaExceededError');
    };
  });
  await box.fill('Still here.');
  await page.getByRole('alert').getByText('a reload would lose').waitFor();
  await box.press('Enter');
  await shows('Heard.');
  expect(await stored('full')).toEqual(['Still here.']);
});
