import { expect, test } from 'vitest';
import { call, calls, pause, say } from '../../src/testing/index.js';
import { scratchFile } from '../support/command.js';
import { heldTool, outline, setUp, startModel } from '../support/harness.js';
import { serveRuntime, startServer, TOKEN } from '../support/server.js';
import { reloadWhenSaved } from './reload.js';
import { openTab, setUpTab } from './support.js';

test('the user talks on while a tool runs, the timeline shows the overlap, and the result wakes the model', async () => {
  const build = heldTool('build');
  const script = [['Starting.', call('build', { target: 'docs' })], undefined, 'It is **42**.', 'Built.'];
  const { runtime } = await setUp(script, { tools: [build.tool] });
  const { page, send, shows, state, card, replies, button, messages } = await openTab(
    (await serveRuntime(runtime)).url,
    `token=${TOKEN}`,
  );
  await send('Build the docs.');
  await state('1 tool running');
  expect(page.url()).not.toContain(TOKEN);
  await page.getByRole('link', { name: /Build the docs.*1 tool running/ }).waitFor();

  const { progress, show } = await build.started;
  progress('compiling');
  await card('build').getByText('compiling').waitFor();
  show(`${'a page\n'.repeat(60)}\x1b[32mpage 3\x1b[0m of 9`);
  await card('build').getByText('page 3 of 9').waitFor();
  // Opened in a short window, the card keeps its header in view, and its output shows the latest line.
  await page.setViewportSize({ width: 1280, height: 500 });
  await card('build').locator('summary').click();
  await button('Latest').waitFor();
  const edges = (locator) => locator.evaluate((element) => element.getBoundingClientRect().toJSON());
  expect((await edges(card('build').locator('summary'))).bottom).toBeGreaterThan((await edges(messages)).top);
  expect((await edges(card('build').getByText('page 3 of 9'))).bottom).toBeLessThan(
    (await edges(card('build'))).bottom,
  );
  await card('build').locator('summary').click();
  await send('What is 6 times 7?');
  await shows('It is 42.');
  await state('1 tool running');
  build.finish('9 pages');
  await state('Quiet');
  expect(await replies()).toEqual(['Starting.', 'It is 42.', 'Built.']);
  await card('build').locator('summary').press('Enter');
  await expect.poll(() => card('build').textContent()).toMatch(/targetdocs.*compiling.*Result9 pages/);
  expect(await page.locator('.tokens').textContent()).toMatch(/^[1-9].* tokens/);

  const lefts = await page.locator('.lane.model .bar').evaluateAll((bars) => bars.map((bar) => bar.offsetLeft));
  const [from, width] = await page.locator('button.lane .bar').evaluate((bar) => [bar.offsetLeft, bar.offsetWidth]);
  expect(lefts[0]).toBeLessThan(from);
  expect(lefts[2]).toBeGreaterThan(from);
  expect(lefts[2]).toBeLessThan(from + width);
});

test('a reload mid-turn keeps the draft, the queued message and the unsent text, and Stop still works', async () => {
  const script = [[say('Half a thought', { finished: false }), pause(new Promise(() => {}))]];
  const { page, chat, send, shows, state, button, messages } = await setUpTab(script);
  await send('Think.');
  await shows('Half a thought');
  await send('Also this.');
  await shows('Queued');
  await expect.poll(() => page.getByRole('textbox').inputValue()).toBe('');
  await page.getByRole('textbox').fill('Not sent yet');
  await reloadWhenSaved(page);
  await shows('Queued');
  expect(await messages.textContent()).toMatch(/^Think\.Half a thoughtAlso this\.Queued/);
  expect(await page.getByRole('textbox').inputValue()).toBe('Not sent yet');

  await button('Stop').press('Enter');
  await state('Quiet');
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Message');
  expect(await messages.textContent()).toBe('Think.Half a thoughtStopped before its endAlso this.');
  expect(outline(await chat.boxes())).toContain('User Message: Also this.');
});

test('the page outlives a server that is killed mid-tool, shows each box once, and invents no outcome', async () => {
  const model = await startModel(({ message, results }) => {
    if (results.some(({ name }) => name === 'build')) return 'Built.';
    return message === 'Build.' ? ['Starting.', calls([call('build'), call('mail')])] : undefined;
  });
  const source = `export default [{ name: 'build', description: 'Build.', input: { type: 'object' }, rerun: true,
    run: () => process.env.FINISH ?? new Promise(() => {}) },
    { name: 'mail', description: 'Mail.', input: { type: 'object' }, run: () => new Promise(() => {}) }];`;
  const tools = ['--tools', await scratchFile(model, 'tools.mjs', source)];
  const first = await startServer(model, tools);
  const { page, send, state, card, replies } = await openTab(first.url, `token=${TOKEN}`);
  await send('Build.');
  await state('2 tools running');
  first.child.kill('SIGKILL');
  await first.done;
  await page.getByText('Reconnecting').waitFor();
  expect(await page.locator('.call-time').allTextContents()).toEqual(['No connection', 'No connection']);
  expect(await page.locator('.icon-spinner').count()).toBe(0);
  await send('Anyone there?');
  await page.getByText('The server cannot be reached. Trying again…').waitFor();

  await startServer(model, [...tools, '--port', new URL(first.url).port], { FINISH: 'second run' });
  await page.getByRole('article', { name: 'You' }).getByText('Anyone there?').waitFor();
  await state('Quiet');
  expect(await replies()).toEqual(['Starting.', 'Built.']);
  expect(await card('build').textContent()).toContain('second run');
  expect(await card('mail').textContent()).toContain('Outcome unknown');
  expect(await page.locator(':is(.call-time, button .lane-time)').filter({ hasText: /\d/ }).count()).toBe(2);
  expect(await page.getByText('Reconnecting').count()).toBe(0);
  expect(await page.getByText('Anyone there?').count()).toBe(1);
});
