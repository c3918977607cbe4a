import { expect, test } from 'vitest';
import { newBox } from '../../src/boxes/box.js';
import { writeCallEnd } from '../../src/boxes/call-end.js';
import { writeToolBox } from '../../src/boxes/tool-boxes.js';
import { call } from '../../src/testing/index.js';
import { delegation } from '../support/delegation.js';
import { heldTool, resultsOf, setUp } from '../support/harness.js';
import { serveRuntime, TOKEN } from '../support/server.js';
import { openTab, setUpTab } from './support.js';

test('two tabs see the same calls, and either can approve, deny or cancel', async () => {
  const [deploy, drop] = ['deploy', 'drop'].map((name) => heldTool(name, { approval: true }));
  const script = ({ message }) => (message ? [call('deploy', { to: 'a\u202eb' }), call('drop')] : undefined);
  const one = await setUpTab(script, [deploy.tool, drop.tool]);
  const two = await openTab(one.url);
  // These clicks were aimed at whatever was there before, so they approve nothing.
  await two.messages.evaluate((view) => {
    const clickAll = () => {
      for (const approve of view.querySelectorAll('.primary:not([data-clicked])')) {
        approve.dataset.clicked = '';
        approve.dispatchEvent(new MouseEvent('click', { detail: 1 }));
      }
    };
    new MutationObserver(clickAll).observe(view, { childList: true, subtree: true });
  });
  await one.send('Ship it.');
  await two.card('deploy').getByRole('definition').getByText('a\\u{202e}b').waitFor();
  expect(deploy.runs).toEqual([]);
  await two.card('deploy').getByRole('button', { name: 'Approve' }).press('Enter');
  await deploy.started;
  expect(await two.page.locator('summary:focus').textContent()).toMatch(/^deploy/);
  await one.card('deploy').getByRole('button', { name: 'Cancel' }).waitFor();
  await one.card('drop').getByRole('button', { name: 'Approve' }).click({ trial: true });
  // A card at the end is shown without ceasing to follow the end.
  await one.button('Review').click();
  await one.card('drop').locator('summary:focus').waitFor();
  expect(await one.button('Latest').count()).toBe(0);
  await one.card('drop').getByRole('button', { name: 'Deny' }).click();
  await one.card('deploy').getByRole('button', { name: 'Cancel' }).click();
  await two.card('deploy').getByRole('img', { name: 'Cancelled' }).waitFor();
  deploy.finish('late');
  await one.chat.settled();
  await Promise.all([one.state('Quiet'), two.state('Quiet')]);
  expect(await two.messages.textContent()).toBe(await one.messages.textContent());
  expect(resultsOf(await one.chat.boxes())).toHaveLength(2);
  expect(drop.runs).toEqual([]);
});

test("a child's approval is decided in the parent, whose own call waits without a spinner", async () => {
  const { script, agents, deploy } = delegation();
  const { runtime } = await setUp(script, { agents });
  const { page, send, card, state } = await openTab((await serveRuntime(runtime)).url);
  await send('Go.');
  await card('deploy').getByRole('definition').getByText('staging').waitFor();
  await card('helper').getByText('Waiting for the sub-agent').waitFor();
  expect(await page.locator('.icon-spinner').count()).toBe(0);
  await page.reload();
  await card('deploy').getByRole('button', { name: 'Approve' }).press('Enter');
  await state('Quiet');
  expect([deploy.runs.length, await card('deploy').count()]).toEqual([1, 0]);
  await card('helper').getByRole('link').click();
  await card('deploy').getByRole('img', { name: 'Done' }).waitFor();
});

test('cards and lanes say how each call ended from its data, and give only a length that is known', async () => {
  const { runtime } = await setUp([]);
  const began = Date.now();
  const ends = [
    [{ ending: 'failed', startedAt: began, endedAt: began + 2500 }, '2.5s'],
    [{ ending: 'failed', endedAt: began + 2500 }, 'Failed'],
    [{ ending: 'cancelled' }, 'Cancelled'],
    [{ ending: 'stopped' }, 'Stopped'],
    [{ ending: 'timed_out' }, 'Timed out'],
    [{ ending: 'unknown', startedAt: began }, 'Outcome unknown'],
    [{ ending: 'denied', decision: { approved: false, by: 'ops', reason: 'Not today.' } }, 'Denied'],
  ];
  const idOf = (index) => `${'ab'.repeat(12)}/${index + 1}`;
  const boxes = [
    newBox('Web Search', 'release dates'),
    newBox('Agent Response', ''),
    ...ends.map(([{ ending }], index) =>
      writeToolBox({ kind: 'call', callId: idOf(index), name: ending, arguments: '{}' }),
    ),
    ...ends.map(([end], index) =>
      writeToolBox({
        kind: 'result',
        callId: idOf(index),
        callBoxId: index + 3,
        status: 'error',
        text: 'Denied.',
        metadata: writeCallEnd(end),
      }),
    ),
  ];
  await runtime.import('ends', boxes.map((box, index) => JSON.stringify({ id: index + 1, ...box })).join('\n'));
  const { page, card, shows } = await openTab((await serveRuntime(runtime)).url, `token=${TOKEN}&conversation=ends`);
  await shows('release dates');
  await card('denied').locator('summary').click();
  await shows('Denied by ops: Not today.');
  for (const selector of ['.call-time', 'button .lane-time']) {
    expect(await page.locator(selector).allTextContents()).toEqual(ends.map(([, text]) => text));
  }
});

test('a call that was stopped before it started says so, and has no bar and no length', async () => {
  const { runtime } = await setUp([]);
  const callId = `${'ab'.repeat(12)}/1`;
  const metadata = writeCallEnd({ ending: 'stopped', neverStarted: true, endedAt: Date.now() });
  const boxes = [
    newBox('Agent Response', ''),
    writeToolBox({ kind: 'call', callId, name: 'deploy', arguments: '{}' }),
    writeToolBox({ kind: 'result', callId, callBoxId: 2, status: 'error', text: 'Nothing ran.', metadata }),
  ];
  await runtime.import('never', boxes.map((box, index) => JSON.stringify({ id: index + 1, ...box })).join('\n'));
  const { page, card } = await openTab((await serveRuntime(runtime)).url, `token=${TOKEN}&conversation=never`);
  expect(await card('deploy').locator('.call-time').textContent()).toBe('Stopped before it started');
  expect(await page.locator('button .lane-time').textContent()).toBe('Never started');
  expect(await page.locator('button.lane .bar').count()).toBe(0);
});

test('reasoning, a result that is only queued, and a wait for the next try are each shown', async () => {
  const { page, shows, state, card, button, messages } = await setUpTab([]);
  const callId = `${'ab'.repeat(12)}/1`;
  const usage = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 };
  const made = writeToolBox({ kind: 'call', callId, name: 'build', arguments: '{}' });
  const stream = async (fields) => {
    const events = [
      { type: 'box', box: { id: 1, ...made }, time: { from: Date.now(), to: Date.now() } },
      {
        type: 'queued',
        box: writeToolBox({ kind: 'result', callId, callBoxId: 1, status: 'ok', text: '9 pages' }),
        at: Date.now(),
      },
      { type: 'reasoning', text: '**Reading**\n\n**Planning**' },
      { type: 'status', status: { state: 'running', calls: [], queued: [], usage, ...fields } },
    ];
    const body = events.map((event) => `: keep-alive\n\ndata: ${JSON.stringify(event)}\n\n`).join('');
    // The stream must stay open, which a routed response cannot.
    await page.addInitScript((text) => {
      const realFetch = window.fetch;
      const start = (controller) => controller.enqueue(new TextEncoder().encode(text));
      const headers = { 'Content-Type': 'text/event-stream' };
      window.fetch = async (url, init) =>
        `${url}`.includes('/events?') ? new Response(new ReadableStream({ start }), { headers }) : realFetch(url, init);
    }, body);
    await page.reload();
  };
  await stream({});
  await shows('Thinking… Planning');
  await card('build').getByRole('img', { name: 'Done' }).waitFor();
  expect(await card('build').textContent()).toContain('9 pages');

  await stream({ retry: { code: 'rate_limited', message: 'Slow down.', at: Date.now() + 300_000 } });
  await state('Waiting to retry');
  const notice = page.getByRole('alert').filter({ hasText: 'Too many requests' });
  expect(await notice.textContent()).toMatch(/Slow down\. Trying again in [45]m \d+s\./);
  expect(await messages.textContent()).not.toContain('Thinking');
  await Promise.all([page.waitForRequest('**/chat/retry?*'), button('Retry').click()]);
});
