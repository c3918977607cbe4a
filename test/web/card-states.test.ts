import { expect, test } from 'vitest';
import { call, calls } from '../../src/testing/index.js';
import { delegation } from '../support/delegation.js';
import { eventOf, heldTool, openOn, setUp, startModel, stateOf } from '../support/harness.js';
import { serveRuntime } from '../support/server.js';
import { start } from './cards-support.js';
import { openTab, PHONE, violationsIn } from './support.js';

test('a call without a slot is queued, and a rerun after a restart is a second run', async () => {
  const [build, lint] = [heldTool('build', { rerun: true }), heldTool('lint')];
  const options = { tools: [build.tool, lint.tool], limits: { concurrentTools: 1 } };
  const script = ({ message }) => (message ? [call('build'), call('lint')] : 'Done.');
  const { model, runtime, chat } = await setUp(script, options);
  await chat.send('Go.');
  await Promise.all([build.started, stateOf(chat, 'waiting')]);
  await runtime.close({ drainMs: 0 });
  const restarted = await openOn(model, options);
  await restarted.resumeAll();
  const { page, card, state } = await openTab((await serveRuntime(restarted)).url, undefined, PHONE);
  await card('build').getByText('2 runs').waitFor();
  await card('lint').getByRole('img', { name: 'Queued' }).waitFor();
  await page.getByRole('status').getByText('1 tool running, 1 queued').waitFor();
  const bars = () => page.locator('button.lane .bar').evaluateAll((all) => all.map(({ className }) => className));
  expect(await bars()).toEqual(['bar cut-off', 'bar run']);
  for (const held of [build, lint]) held.finish('');
  await state('Quiet');
  await page.reload();
  await card('build').locator('summary').press('Enter');
  await card('build').getByText('A restart cut off its run of').waitFor();
  expect(await bars()).toEqual(['bar cut-off', 'bar run', 'bar run']);
});

test("a deferred call shows its deadline, a progress bar its last frame, and a shell's timeout is no failure", async () => {
  const { page, card, run, ask, chat } = await start(calls([call('job'), call('build')]), PHONE);
  await card('job').locator('summary').press('Enter');
  await card('job')
    .getByText(/^Deadline: .*20\d\d/)
    .waitFor();
  (await run()).show('\x1b[?25l[=  ] 10%\r\x1b[2K[== ] 60%\r\x1b[2K\x1b[32m[===] 100%\x1b[0m');
  await card('build').getByText('[===] 100%', { exact: true }).waitFor();
  await card('build').locator('summary').press('Enter');
  expect(await card('build').locator('pre').textContent()).toBe('[===] 100%');

  await ask(calls([call('shell', { command: 'echo begun; sleep 30', timeout_seconds: 1, unsandboxed: true })]));
  await chat.decide((await eventOf(chat, ({ type }) => type === 'approval')).callId, true);
  await card('shell').getByRole('img', { name: 'Timed out' }).waitFor();
  expect(await card('shell').getAttribute('class')).toBe('call is-ended');
  await page.reload();
  await card('shell').locator('summary').press('Enter');
  expect(await card('shell').locator('pre').textContent()).toMatch(/^Timed out after 1 s/);
});

test('a double click on Approve or Cancel is no error, and no stopped call shows what the model is told', async () => {
  const code = 'text("Begun."); await tools.job({});';
  const { page, chat, card, button, messages } = await start(
    calls([call('deploy'), call('build'), call('script', { code })]),
    PHONE,
  );
  // The events would otherwise take a button away before its second click.
  const pressTwice = async (target) => {
    await target.click({ trial: true });
    await target.evaluate((element) => [element.click(), element.click()]);
  };
  const sent = [];
  page.on(
    'request',
    (request) => request.method() === 'POST' && /\/calls\//.test(request.url()) && sent.push(request.url()),
  );
  await pressTwice(button('Approve'));
  await pressTwice(card('deploy').getByRole('button', { name: 'Cancel' }));
  await card('deploy').getByRole('img', { name: 'Cancelled' }).waitFor();
  await card('script').getByText('Begun.', { exact: true }).waitFor();
  await chat.stop();
  await card('script').getByRole('img', { name: 'Stopped' }).first().waitFor();
  expect([sent.length, await page.getByText('Too late').count()]).toEqual([2, 0]);
  const told = /part of its work|the user stopped|reuse|check their effects/i;
  expect(await messages.textContent()).not.toMatch(told);
  for (const name of ['build', 'script']) await card(name).locator('summary').first().press('Enter');
  await card('script').locator('pre').getByText('Begun.', { exact: true }).waitFor();
  expect(await messages.textContent()).not.toMatch(told);
});

test("the parent shows a sub-agent's task, its answer and who decided, and a tenant is offered only what it may do", async () => {
  const { script, agents } = delegation();
  const runtime = await openOn(await startModel(script), { agents });
  const context = { tenant: 'acme' };
  const chat = await runtime.conversation('chat', { context });
  await runtime.schedule('later', { at: '2040-05-04T09:30', timeZone: 'UTC', message: 'Hello.', context });
  const authorize = (request) =>
    request.headers.get('Authorization') === 'Bearer ana' ? { context, user: 'ana', can: ['decide'] } : { context };
  const { url } = await serveRuntime(runtime, { token: undefined, authorize });
  await chat.send('Go.');

  const guest = await openTab(url, 'token=guest&conversation=chat');
  await guest.shows('Waiting for somebody who may approve or deny it.');
  await guest.button('Changed files').click();
  await guest.button('Close').waitFor();
  expect(
    await guest.page
      .locator('button')
      .evaluateAll((all) => all.map((each) => each.ariaLabel ?? each.textContent).join()),
  ).not.toMatch(/Approve|Undo|Redo|Instructions/);
  await guest.button('Close').click();
  await guest.page.getByRole('link', { name: 'Schedules' }).click();
  const schedule = guest.page.getByRole('article', { name: 'Schedule later' });
  await schedule.waitFor();
  expect(await schedule.getByRole('button').count()).toBe(0);

  const { page, card, button, state } = await openTab(url, 'token=ana&conversation=chat', PHONE);
  await card('deploy').getByRole('link', { name: 'helper: Deploy it.' }).waitFor();
  await button('Approve').press('Enter');
  await state('Quiet');
  await page.reload();
  await card('helper').getByText('deploy staging · Approved by ana').waitFor();
  expect(await card('helper').locator('.call-gist, .call-latest').allTextContents()).toEqual([
    'Deploy it.',
    'Finished.',
  ]);
  await card('helper').locator('summary').press('Enter');
  await card('helper').getByRole('heading', { name: 'Answer' }).waitFor();
  expect(await page.locator('main').textContent()).not.toMatch(/helper-\w{16}/);
  expect(await violationsIn(page)).toEqual([]);
});
