import { expect, test } from 'vitest';
import { standardTools } from '../../src/tools/index.js';
import { deferred } from '../support/harness.js';
import { leavesPromptsToUser, ONLINE_REQUEST } from '../support/prompts.js';
import { inWorkspace } from '../support/tools.js';
import { setUpTab, violationsIn } from './support.js';

test("a command's prompt is answered on its card, and the page keeps nothing of the answer", async () => {
  const { workspace, home } = await inWorkspace();
  const tab = await setUpTab(leavesPromptsToUser, standardTools({ workspace, codex: { home } }));
  await tab.send('Migrate online.');
  const card = tab.card('shell');
  await expect.poll(() => card.innerText()).toMatch(ONLINE_REQUEST);
  await card.getByRole('button', { name: 'Approve', exact: true }).click();
  const field = card.getByLabel('Input for the command');
  await card.getByRole('status').getByText('Password:').waitFor();
  const held = deferred();
  await field.fill('hunter2');
  expect(await field.getAttribute('type')).toBe('password');
  expect(await violationsIn(tab.page)).toEqual([]);
  // The server's answer is held back until the command has gone on to its next prompt.
  await tab.page.route(
    /\/input\?/,
    async (route) => {
      const response = await route.fetch();
      await held.promise;
      await route.fulfill({ response });
    },
    { times: 1 },
  );
  await card.getByRole('button', { name: 'Enter' }).dblclick();
  await card.getByRole('status').getByText('Apply?').waitFor();
  expect(await field.getAttribute('type')).toBe('password');
  held.resolve();
  await expect.poll(() => card.getByRole('button', { name: 'Enter' }).getAttribute('aria-disabled')).toBe('false');
  await field.fill('y');
  await field.press('Enter');
  await tab.messages.getByText('7 characters, y').first().waitFor();
  await card.getByRole('img', { name: 'Done' }).waitFor();
  expect(await field.count()).toBe(0);
  const kept = await tab.page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.body.innerHTML]));
  expect(kept).not.toContain('hunter2');
});
