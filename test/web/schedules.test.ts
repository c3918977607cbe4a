import { expect, test } from 'vitest';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { openTab, violationsIn } from './support.js';

test('the page lists schedules with their last and next firing, and releases and removes one', async () => {
  const { model, runtime } = await setUp(() => 'Done.');
  const markup = '<img src=x onerror="window.ran = 1">';
  await runtime.schedule('later', { at: '2040-05-04T09:30', timeZone: 'Asia/Tokyo', message: markup });
  const store = await SqliteStore.open(model.data);
  await store.markRestored().finally(() => store.close());
  await runtime.schedule('earlier', { at: '2020-01-01T08:00', timeZone: 'UTC', message: 'Hello.' });
  await runtime.resumeAll();

  const { page, button, shows } = await openTab((await serveRuntime(runtime)).url, `token=${TOKEN}`);
  await page.getByRole('link', { name: 'Schedules' }).click();
  const later = page.getByRole('article', { name: 'Schedule later' });
  await later.getByText('held (restored)').waitFor();
  expect(await later.locator('p').textContent()).toBe(markup);
  expect(await violationsIn(page)).toEqual([]);
  await button('Release').click();
  await later.getByText('2040-05-04 09:30').waitFor();
  page.once('dialog', (dialog) => dialog.accept());
  await later.getByRole('button', { name: 'Remove' }).click();
  await later.waitFor({ state: 'detached' });
  expect((await runtime.schedules()).map(({ id }) => id)).toEqual(['earlier']);
  await page.getByRole('link', { name: '2020-01-01 08:00 fired' }).click();
  await shows('Done.');
});
