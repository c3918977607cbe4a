import { expect, test } from 'vitest';
import { usage } from '../../src/testing/index.js';
import { setUpTab, violationsIn } from './support.js';

test('at phone width and by keyboard: usage by month, model and context', async () => {
  const phone = { viewport: { width: 375, height: 700 } };
  const { page, runtime, chat, button } = await setUpTab(({ message }) => [usage(Number(message)), 'Done.'], [], phone);
  await chat.ask('12000');
  await (await runtime.conversation('theirs', { context: { tenant: 'acme' } })).ask('345');
  const input = () => page.getByRole('article', { name: 'Total' }).getByRole('definition').first().textContent();
  await button('Show the conversations').press('Enter');
  await page.getByRole('link', { name: 'Usage' }).press('Enter');
  expect(await input()).toBe('12,345');
  const [model] = Object.keys((await runtime.usage()).byModel);
  await page.getByRole('article', { name: model }).getByText('12,345').waitFor();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  expect(await violationsIn(page)).toEqual([]);

  const context = page.getByRole('textbox', { name: 'Context' });
  await context.fill('acme');
  await context.press('Enter');
  await page.getByRole('alert').getByText('as a JSON object').waitFor();
  await context.fill('{"tenant":"acme"}');
  await button('Later month').press('Enter');
  await button('Earlier month').press('Enter');
  await expect.poll(input).toBe('345');
  await button('Earlier month').press('Enter');
  await page.getByText('No tokens were used.').waitFor();
  await page.reload();
  expect(await input()).toBe('12,345');
});
