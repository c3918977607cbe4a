import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { fail } from '../../src/testing/index.js';
import { RED_DOT } from '../support/images.js';
import { setUpTab } from './support.js';

test('at phone width: a pasted image, a stall and its retry, a fork, an export and a delete', async () => {
  const phone = { viewport: { width: 360, height: 700 } };
  const tab = await setUpTab([fail('usageLimit'), `A dot: ${'x'.repeat(300)}`], [], phone);
  const { page, runtime, send, state, button, messages, replies } = tab;
  await page.getByRole('textbox').evaluate((box, base64) => {
    const clipboardData = new DataTransfer();
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    clipboardData.items.add(new File([bytes], 'dot.png', { type: 'image/png' }));
    box.dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
  }, RED_DOT.toString('base64'));
  await messages.evaluate((view) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(['notes'], 'dropped.txt'));
    view.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  });
  await button('Remove dropped.txt').click();
  await send('What is this?');
  await expect.poll(() => messages.locator('img').evaluate((image) => image.naturalWidth)).toBe(1);
  await page
    .getByRole('alert')
    .getByText(/usage limit/)
    .waitFor();
  await button('Retry').click();
  await state('Quiet');
  expect(await replies()).toEqual([expect.stringMatching(/^A dot/)]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

  await page.getByRole('article', { name: 'You' }).getByRole('button', { name: 'Fork from here' }).click();
  await page.waitForURL(/conversation=\d/);
  await expect.poll(replies).toEqual([]);
  const [download] = await Promise.all([page.waitForEvent('download'), button('Export').click()]);
  const exported = (await readFile(await download.path(), 'utf8')).trim().split('\n');
  expect(exported.flatMap((line) => JSON.parse(line).box?.type ?? [])).toEqual(['User Message', 'User Attachment']);
  page.once('dialog', (dialog) => dialog.accept());
  await button('Delete').click();
  await page.getByText('What needs doing?').waitFor();
  await button('Show the conversations').press('Enter');
  await page.locator('nav :focus').waitFor();
  expect(await runtime.list()).toMatchObject([{ id: 'chat' }]);
});
