import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { resultsOf } from '../support/harness.js';
import { lines, spaceBelow, start, workspace } from './cards-support.js';

test('a denial takes a reason, and a decision that comes too late says so', async () => {
  const { page, chat, ask, card, button, notice, shows } = await start(calls([call('deploy')]));
  await page.getByRole('textbox', { name: 'Reason' }).fill('Not on a Friday.');
  await card('deploy').locator('summary').click();
  await button('Deny').waitFor({ state: 'detached' });
  await button('Review').click();
  await page.getByRole('textbox', { name: 'Reason' }).press('Enter');
  await shows('Denied: Not on a Friday.');
  expect(await card('deploy').locator('.call-time').textContent()).toBe('Denied');
  await chat.settled();
  expect(resultsOf(await chat.boxes())[0].text).toContain('Not on a Friday.');

  await ask(calls([call('deploy')]));
  await page.route(/\/approval\b/, async (route) => {
    await chat.decide((await chat.status()).calls[0].callId, true, undefined, { by: 'ana' });
    await route.continue();
  });
  await button('Deny').press('Enter');
  await notice('Too late to deny').waitFor();
  await shows('Approved by ana');
  expect(await card('deploy').last().locator('summary').textContent()).toContain('Approved');
});

test.each([
  ['Cancel', 'Cancelled'],
  ['Stop', 'Stopped'],
])('after %s the card says %s and keeps the output so far, also after a reload', async (action, ending) => {
  const { page, run, card, button, shows } = await start(calls([call('build')]));
  (await run()).show(lines(1, 300));
  await shows('line 300');
  await button(action).click();
  await card('build').getByRole('img', { name: ending }).waitFor();
  await page.reload();
  await card('build').locator('summary').click();
  expect(await card('build').locator('pre').textContent()).toBe(lines(1, 300));
  expect(await card('build').textContent()).not.toMatch(/fail/i);
});

test('a log can be read back while it grows, and stays at its end when the build fails', async () => {
  const { run, card, button, shows } = await start(calls([call('build')]));
  const { show, fail } = await run();
  show(lines(1, 300));
  await shows('line 300');
  await card('build').locator('summary').click();
  const log = card('build').locator('pre');
  await expect.poll(() => spaceBelow(log)).toBeLessThan(2);
  await log.evaluate(
    (pre) =>
      new Promise((resolve) => Object.assign(pre, { onscroll: () => pre.scrollTop || resolve(0), scrollTop: 0 })),
  );
  show(lines(50, 400));
  await button('Newer output').waitFor();
  expect([await log.textContent(), await log.evaluate((pre) => pre.scrollTop)]).toEqual([lines(1, 300), 0]);
  await button('Newer output').click();
  await shows('line 400');

  fail(new Error(`${lines(1, 600)}No such target.`));
  await shows('No such target.');
  expect(await spaceBelow(log)).toBeLessThan(2);
});

test('a file tool shows its diff before and after, and says whether it creates or replaces', async () => {
  await writeFile(join(workspace, 'app.py'), 'one\r\nfoo\r\n');
  const { page, chat, ask, card, button } = await start(calls([call('read_file', { path: 'app.py' })]));
  await chat.settled();
  await ask(calls([call('write_file', { path: 'app.py', content: 'one\r\nfoo ❤️ 👩‍👩‍👧\r\n' })]));
  const approve = async (name, proposed, done) => {
    const header = card(name).last().locator('summary');
    await header.getByText(proposed).waitFor();
    await button('Approve').press('Enter');
    await header.getByText(done).waitFor();
  };
  await approve('write_file', 'Replace app.py (+1 −1)', 'Replaced app.py (+1 −1)');
  expect(await page.locator('.removed, .added').allTextContents()).toEqual(['-foo\n', '+foo ❤️ 👩‍👩‍👧\n']);
  expect(await card('write_file').textContent()).toMatch(/^[^\\]*content \(CRLF\)[^\\]*$/);

  await ask(calls([call('edit_file', { path: 'app.py', old_text: 'foo', new_text: 'b\u202ear', replace_all: true })]));
  await approve('edit_file', 'Edit app.py (+1 −1)', 'Edited app.py (+1 −1)');
  expect(await card('edit_file').locator('.added').textContent()).toContain('+b\\u{202e}ar');
  await ask(calls([call('write_file', { path: 'new.txt', content: 'a\nb\n' })]));
  await approve('write_file', 'Create new.txt (+2 −0)', 'Created new.txt (+2 −0)');
  expect(await readFile(join(workspace, 'new.txt'), 'utf8')).toBe('a\nb\n');
});

test('an approval shows the whole command and what it allows, and cannot be given while collapsed', async () => {
  const command = `echo ${'harmless '.repeat(1500)}; echo the tail`;
  const { card, button } = await start(calls([call('shell', { command, unsandboxed: true })]));
  expect(await card('shell').getByRole('definition').first().textContent()).toBe(command);
  expect(await card('shell').textContent()).toMatch(/outside the sandbox.*any file.*the network/);
  await card('shell').locator('summary').click();
  await button('Approve').waitFor({ state: 'detached' });
  expect(await card('shell').textContent()).toMatch(/….*Needs approval(?!.*Running)/);
  await button('Review').click();
  await button('Approve').waitFor();
});
