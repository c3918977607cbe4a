import { readFile } from 'node:fs/promises';
import type { Browser } from 'playwright-core';
import { afterAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { newBox } from '../../src/boxes/box.js';
import { writeCallEnd } from '../../src/boxes/call-end.js';
import { writeToolBox } from '../../src/boxes/tool-boxes.js';
import { call, fail, pause, say } from '../../src/testing/index.js';
import { browserPath, launchBrowser, NO_BROWSER } from '../support/browser.js';
import { scratchFile } from '../support/command.js';
import { delegation } from '../support/delegation.js';
import { heldTool, outline, resultsOf, setUp, startModel } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { longHistory } from '../support/long-history.js';
import { serveRuntime, startServer, TOKEN } from '../support/server.js';

const skipping = !browserPath && !process.env.CI;
// The default reporter leaves out a skip's reason.
if (skipping) process.stderr.write(`Skipping the page's tests. ${NO_BROWSER}\n`);

let browser: Browser | undefined;
beforeEach(async ({ skip }) => {
  skip(skipping, NO_BROWSER);
  browser ??= await launchBrowser();
});
afterAll(() => browser?.close());

/** A tab on the page. An uncaught error, a breach of its policy or a request to another origin fails the test. */
async function openTab(url: string, fragment = `token=${TOKEN}&conversation=chat`, options = {}) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content Security Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on(
    'request',
    (request) =>
      request
        .url()
        .replace(/^blob:/, '')
        .startsWith(url) || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${url}#${fragment}`);
  const messages = page.getByRole('region', { name: 'Messages' });
  return {
    page,
    messages,
    button: (name) => page.getByRole('button', { name, exact: true }),
    card: (name) => page.getByRole('article', { name: `Call of ${name}` }),
    replies: () => page.getByRole('article', { name: 'The model' }).allTextContents(),
    shows: (text) => messages.getByText(text).first().waitFor(),
    state: (text) => page.getByRole('status').getByText(text, { exact: true }).waitFor(),
    async send(text) {
      const box = page.getByRole('textbox', { name: 'Message' });
      await box.fill(text);
      await box.press('Enter');
    },
  };
}

async function setUpTab(script, tools = [], options = {}) {
  const parts = await setUp(script, { tools });
  const { url } = await serveRuntime(parts.runtime);
  return { ...parts, url, ...(await openTab(url, undefined, options)) };
}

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
  await page.reload();
  await shows('Queued');
  expect(await messages.textContent()).toMatch(/^Think\.Half a thoughtAlso this\.Queued/);
  expect(await page.getByRole('textbox').inputValue()).toBe('Not sent yet');

  await button('Stop').press('Enter');
  await state('Quiet');
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('Message');
  expect(await messages.textContent()).toBe('Think.Also this.');
  expect(outline(await chat.boxes())).toContain('User Message: Also this.');
});

test('the page outlives a server that is killed mid-tool, and shows each box once', async () => {
  const model = await startModel(({ message, results }) => {
    if (results.length > 0) return 'Built.';
    return message ? ['Starting.', call('build')] : undefined;
  });
  const source = `export default [{ name: 'build', description: 'Build.', input: { type: 'object' }, rerun: true,
    run: () => process.env.FINISH ?? new Promise(() => {}) }];`;
  const tools = ['--tools', await scratchFile(model, 'tools.mjs', source)];
  const first = await startServer(model, tools);
  const { page, send, state, card, replies } = await openTab(first.url, `token=${TOKEN}`);
  await send('Build.');
  await state('1 tool running');
  first.child.kill('SIGKILL');
  await first.done;
  await page.getByText('Reconnecting').waitFor();
  await send('Anyone there?');
  await page.getByText('Not sent. The server cannot be reached.').waitFor();

  await startServer(model, [...tools, '--port', new URL(first.url).port], { FINISH: 'second run' });
  await state('Quiet');
  expect(await replies()).toEqual(['Starting.', 'Built.']);
  expect(await card('build').textContent()).toContain('second run');
  expect(await page.getByText('Reconnecting').count()).toBe(0);
  expect(await page.getByRole('textbox').inputValue()).toBe('Anyone there?');
});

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
  const ends = [
    [{ ending: 'failed', startedAt: 1000, endedAt: 3500 }, '2.5s'],
    [{ ending: 'failed', endedAt: 3500 }, 'Failed'],
    [{ ending: 'cancelled' }, 'Cancelled'],
    [{ ending: 'stopped' }, 'Stopped'],
    [{ ending: 'timed_out' }, 'Timed out'],
    [{ ending: 'unknown', startedAt: 1000 }, 'Outcome unknown'],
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
    await page.route('**/events?*', (route) => route.fulfill({ contentType: 'text/event-stream', body }));
    await page.reload();
  };
  await stream({});
  await shows('Thinking… Planning');
  await card('build').getByRole('img', { name: 'Done' }).waitFor();
  expect(await card('build').textContent()).toContain('9 pages');

  await stream({ retry: { code: 'rate_limit', message: 'Slow down.', at: Date.now() + 300_000 } });
  await state('Waiting to retry');
  const notice = page.getByRole('alert').filter({ hasText: 'The turn failed: rate_limit' });
  expect(await notice.textContent()).toMatch(/Slow down\. Trying again in [45]m \d+s\./);
  expect(await messages.textContent()).not.toContain('Thinking');
  await Promise.all([page.waitForRequest('**/chat/retry'), button('Retry').click()]);
});

test('text from the user, a tool and the model never becomes markup or a request', async () => {
  const markup = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">';
  const read = heldTool('read', { run: () => markup });
  const script = ({ message }) =>
    message
      ? call('read', { path: markup })
      : `${markup}\n\nAnd ${markup} ![chart](${url}leak.png) [click](javascript:window.ran=1) [docs](${url}docs)`;
  const { page, url, send, shows, card, messages, button } = await setUpTab(script, [read.tool]);
  const requested = [];
  page.on('request', (request) => requested.push(request.url()));
  await send(markup);
  await shows('[Image: chart]');
  await card('read').locator('summary').click();
  expect(await card('read').locator('pre').textContent()).toBe(markup);
  expect(await page.getByRole('article', { name: 'The model' }).textContent()).toContain(`${markup}And ${markup}`);
  expect(await messages.locator('a').evaluateAll((links) => links.map(({ href }) => href))).toEqual([
    `${url}leak.png`,
    `${url}docs`,
  ]);
  expect(await page.locator('body :is(script, img:not(.logo))').count()).toBe(0);
  await button('Raw boxes').click();
  expect(await page.getByRole('article', { name: 'Box 1', exact: true }).textContent()).toContain(markup);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect(requested.filter((address) => !/\/(?:v1|assets)\//.test(address))).toEqual([]);
});

test('Markdown becomes its elements, and the worst of it does not hang the page', async () => {
  const { runtime } = await setUp([]);
  const tidy =
    '# A &amp; B\n\n3. *x* in README.md\n   1. first\n\n| n |\n|--:|\n| `<1>` |\n\n```js\nif (a < b) {}\n```';
  const texts = [tidy, '[a]('.repeat(5000), `${'*'.repeat(20_000)}deep${'*'.repeat(20_000)}`, 'The end.'];
  const boxes = texts.map((contents, index) => ({ id: index + 1, ...newBox('Agent Response', contents) }));
  await runtime.import('chat-2', boxes.map((box) => JSON.stringify(box)).join('\n'));
  const { messages, shows } = await openTab((await serveRuntime(runtime)).url, `token=${TOKEN}&conversation=chat-2`);
  await shows('The end.');
  expect(await messages.locator('h2, ol[start="3"] em, td code, pre').allTextContents()).toEqual([
    'A & B',
    'x',
    '<1>',
    'if (a < b) {}',
  ]);
  expect(await messages.locator('ol').evaluateAll((lists) => lists.map(({ start }) => start))).toEqual([3, 1]);
  expect(await messages.locator('td').evaluate((cell) => getComputedStyle(cell).textAlign)).toBe('right');
  expect(await messages.locator('a').count()).toBe(0);
  expect(await messages.getByText('deep').count()).toBe(1);
});

test('at phone width: a pasted image, a stall and its retry, a fork, an export and a delete', async () => {
  const phone = { viewport: { width: 360, height: 700 } };
  const tab = await setUpTab([fail('usageLimit'), `A dot: ${'x'.repeat(300)}`], [], phone);
  const { page, runtime, send, state, button, messages, replies } = tab;
  await page.getByRole('textbox').evaluate((box, base64) => {
    const clipboardData = new DataTransfer();
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    clipboardData.items.add(new File([bytes], 'dot.png', { type: 'image/png' }));
    box.dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
  }, RED_DOT.toString('base64'));
  await messages.evaluate((view) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(['notes'], 'dropped.txt'));
    view.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  });
  await button('Remove dropped.txt').click();
  await send('What is this?');
  await expect.poll(() => messages.locator('img').evaluate((image) => image.naturalWidth)).toBe(1);
  await page
    .getByRole('alert')
    .getByText(/usage limit/)
    .waitFor();
  await button('Retry').click();
  await state('Quiet');
  expect(await replies()).toEqual([expect.stringMatching(/^A dot/)]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

  await page.getByRole('article', { name: 'You' }).getByRole('button', { name: 'Fork from here' }).click();
  await page.waitForURL(/conversation=\d/);
  await expect.poll(replies).toEqual([]);
  const [download] = await Promise.all([page.waitForEvent('download'), button('Export').click()]);
  const exported = (await readFile(await download.path(), 'utf8')).trim().split('\n');
  expect(exported.map((line) => JSON.parse(line).type)).toEqual(['User Message', 'User Attachment']);
  page.once('dialog', (dialog) => dialog.accept());
  await button('Delete').click();
  await page.getByText('What needs doing?').waitFor();
  await button('Show the conversations').press('Enter');
  await page.locator('nav :focus').waitFor();
  expect(await runtime.list()).toMatchObject([{ id: 'chat' }]);
});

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
