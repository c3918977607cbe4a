import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { workspaceWith } from '../tools/undo-support.js';
import { setUpTab, violationsIn } from './support.js';

test('on a phone and by keyboard, the page shows the diff as text, and undoes and redoes it', async () => {
  const { root } = workspaceWith();
  const path = `<img src=x onerror=alert(1)>${'x'.repeat(100)}`;
  const script = [calls([call('write_file', { path, content: '<script>alert(1)</script>\n' })]), 'Written.'];
  const tab = await setUpTab(script, standardTools({ workspace: root }), { viewport: { width: 375, height: 700 } });
  const { page, button } = tab;
  const dialog = page.getByRole('dialog', { name: 'Changed files' });
  const fits = async () => {
    expect(await violationsIn(page)).toEqual([]);
    expect(await dialog.getByRole('region').evaluate((part) => part.scrollWidth - part.clientWidth)).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  };
  await tab.send('Write it');
  await tab.shows('Written.');
  await tab.state('Quiet');

  await button('Changed files').press('Enter');
  await dialog.getByText('+<script>alert(1)</script>').waitFor();
  await fits();
  await page.keyboard.press('Enter');
  await dialog.getByText(`Delete ${path}`).waitFor();
  expect(await page.locator(':focus').textContent()).toBe('Undo the changes for “Write it”?');
  await fits();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await dialog.getByText('Took back 1 file').waitFor();
  await dialog.getByText('This conversation has changed no files.').waitFor();
  expect(existsSync(join(root, path))).toBe(false);

  await button('Redo…').click();
  await button('Put back 1 file').click();
  await dialog.getByText(`Created ${path}`).waitFor();
  expect(existsSync(join(root, path))).toBe(true);
  await page.keyboard.press('Escape');
  await dialog.waitFor({ state: 'detached' });
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Changed files');
});
