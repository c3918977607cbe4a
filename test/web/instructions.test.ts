import { expect, test } from 'vitest';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer } from './support.js';

let task = 'Be <b>brief</b>.';
const server = shareServer(({ message }) => `Heard: ${message}`, { instructions: () => task });

test("a new conversation has the browser's time zone, and the page shows the instructions as they were at a box", async () => {
  const { page, button, send, shows } = await openTab(server.url, `token=${TOKEN}`, { timezoneId: 'Asia/Tokyo' });
  await send('One.');
  await shows('Heard: One.');
  task = 'Be kind.';
  await send('Two.');
  await shows('Heard: Two.');
  expect(await server.runtime.list()).toMatchObject([{ timeZone: 'Asia/Tokyo' }]);

  const dialog = page.getByRole('dialog', { name: 'Instructions' });
  async function textAt(caption: string) {
    await dialog.getByText(caption).waitFor();
    return dialog.locator('pre').textContent();
  }
  await page.getByRole('article', { name: 'The model' }).nth(1).waitFor();
  await button('Instructions').click();
  expect(await textAt('From box 4 on')).toBe(server.model.requests[1].instructions);
  await button('Earlier version').click();
  expect(await textAt('From box 2 to box 3')).toContain('Be <b>brief</b>.');
  await page.keyboard.press('Escape');
  await dialog.waitFor({ state: 'detached' });

  await button('Raw boxes').click();
  await page.getByRole('article', { name: 'Box 1' }).getByRole('button', { name: 'Instructions at this box' }).click();
  await dialog.getByText('None are stored for box 1').waitFor();
});
