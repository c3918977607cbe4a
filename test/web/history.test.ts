import { expect, test } from 'vitest';
import { setUp } from '../support/harness.js';
import { longHistory } from '../support/long-history.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { openTab } from './support.js';

test('a wrong token leads to a form, and 10,000 boxes scroll through a bounded window without a jump', async () => {
  const { runtime } = await setUp([]);
  await runtime.import('long', longHistory(2000));
  const { page, shows, messages, button } = await openTab(
    (await serveRuntime(runtime)).url,
    'token=x&conversation=long',
  );
  await page.getByText('The server refused the last token').waitFor();
  await page.getByLabel('Token').fill(TOKEN);
  await button('Continue').click();
  await shows('Answer 2000');
  const below = () => messages.evaluate((view) => view.scrollHeight - view.scrollTop - view.clientHeight);
  await expect.poll(below).toBeLessThan(2);

  const first = messages.getByText('Question 1976');
  const top = await first.evaluate((row) => {
    row.closest('section').scrollTop = 0;
    return row.getBoundingClientRect().top;
  });
  await shows('Question 1971');
  expect(Math.abs((await first.boundingBox()).y - top)).toBeLessThan(2);

  await button('Earlier work').click();
  await button('Earlier work').click();
  await page.getByRole('button', { name: /search topic 1950/ }).click();
  await expect.poll(() => page.evaluate(() => document.activeElement.textContent)).toMatch(/^searchtopic 1950/);
  expect(await page.locator('*').count()).toBeLessThan(3000);
  await button('Latest').click();
  await shows('Answer 2000');
  await expect.poll(below).toBeLessThan(2);
});
