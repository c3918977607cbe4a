import { mkdtempSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { z } from 'zod';
import { agent, subagent, tool } from '../../src/index.js';
import { call, calls, pause, say } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { deferred, resultsOf } from '../support/harness.js';
import { TOKEN } from '../support/server.js';
import { openTab, shareServer } from './support.js';

const workspace = mkdtempSync(join(tmpdir(), 'meanwhile-cards-'));
afterAll(() => rm(workspace, { recursive: true }));

/** The context of each conversation's latest run of `build` or `deploy`, with ways to end it. */
const runs = new Map();
const held = (name, options = {}) =>
  tool({
    name,
    description: name,
    input: z.looseObject({}),
    run: (_input, context) =>
      new Promise((finish, fail) => runs.set(context.conversationId, { ...context, finish, fail })),
    ...options,
  });
const tools = [
  ...standardTools({ workspace, codex: { home: join(workspace, '.codex') }, approveChanges: true }),
  held('build'),
  held('deploy', { approval: true }),
  held('job', { run: (_input, { defer }) => defer() }),
  subagent(agent({ name: 'helper', description: 'Builds.', tools: [held('build')] })),
];

/** The model's reply to each message. It says nothing to anything else. */
const replies = new Map([['Go on.', 'Going on.']]);
const server = shareServer(({ message }) => replies.get(message), { tools });

let count = 0;
/** A tab on a new conversation, whose first message gets this reply. */
async function start(reply, options?) {
  const id = `chat-${++count}`;
  const chat = await server.runtime.conversation(id);
  const ask = (next) => {
    const text = `Message ${replies.size}.`;
    replies.set(text, next);
    return chat.send(text);
  };
  await ask(reply);
  const run = async () => {
    await expect.poll(() => runs.has(id)).toBe(true);
    return runs.get(id);
  };
  const tab = await openTab(server.url, `token=${TOKEN}&conversation=${id}`, options);
  const notice = (text) => tab.page.getByRole('alert').filter({ hasText: text });
  return { ...tab, chat, ask, run, notice };
}

const lines = (from, to) =>
  Array.from({ length: to - from + 1 }, (_, index) => `line ${from + index} of the log\n`).join('');
const spaceBelow = (box) => box.evaluate((pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight);

test('a denial takes a reason, and a decision that comes too late says so', async () => {
  const { page, chat, ask, card, button, notice, shows } = await start(calls([call('deploy')]));
  await page.getByRole('textbox', { name: 'Reason' }).fill('Not on a Friday.');
  await page.keyboard.press('Enter');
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
  const { page, ask, card, button } = await start(
    calls([call('write_file', { path: 'app.py', content: 'one\r\nfoo ❤️ 👩‍👩‍👧\r\n' })]),
  );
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

test.each([30_000, -30_000])("with a browser clock %i ms off, a running call has the server's age", async (skew) => {
  const { page, chat, run, card } = await start(calls([call('build')]));
  await run();
  await page.addInitScript((ms) => {
    const { now } = Date;
    Date.now = () => now() + ms;
  }, skew);
  await page.reload();
  const [{ calledAt }] = (await chat.status()).calls;
  const age = async () => Number.parseFloat(await card('build').locator('.call-time').textContent()) * 1000;
  await expect.poll(age).toBeGreaterThan(0);
  expect(await age()).toBeLessThan(Date.now() - calledAt + 100);
  expect(Date.now() - calledAt).toBeLessThan(30_000);
});

test("a call's length is the same while its result is queued, after a reload, once stored and in an import", async () => {
  const { page, chat, ask, run, card, shows } = await start(calls([call('build')]));
  const { finish } = await run();
  const rest = deferred();
  await ask([say('Meanwhile.'), pause(rest.promise)]);
  await shows('Meanwhile.');
  finish('built');
  const length = async () => {
    await card('build').getByRole('img', { name: 'Done' }).waitFor();
    return card('build').locator('.call-time').textContent();
  };
  const first = await length();
  expect(Number.parseFloat(first)).toBeGreaterThan(0);
  await page.reload();
  expect([await length(), resultsOf(await chat.boxes())]).toEqual([first, []]);
  rest.resolve();
  await chat.settled();
  await page.reload();
  expect(await length()).toBe(first);

  await server.runtime.import('copy', server.runtime.export(chat.id));
  await page.goto(`${server.url}#conversation=copy`);
  await page.reload();
  expect(await length()).toBe(first);
});

test('a stopped reply stays, marked, and Go on answers the message that was queued', async () => {
  const half = [say('Half a thought', { finished: false }), pause(deferred().promise)];
  const { page, send, shows, button, notice, replies: shown } = await start(half);
  await shows('Half a thought');
  await send('And this?');
  await shows('Queued');
  await button('Stop').click();
  await notice('Stopped').waitFor();
  await page.reload();
  await button('Go on').dblclick();
  await shows('Going on.');
  expect(await shown()).toEqual(['Half a thoughtStopped before its end', 'Going on.']);
  await notice('Stopped').waitFor({ state: 'detached' });
  expect(server.model.requests.at(-1).text).toMatch(/the user stopped it.*Half a thought.*And this\?.*Go on\./s);
});

test('a card stays under the pointer while notices, lanes and rows come and go, and then the end is followed', async () => {
  const filler = lines(1, 30).replaceAll('\n', '\n\n');
  const { page, ask, card, button, shows, notice, messages } = await start([filler, calls([call('deploy')])]);
  await button('Approve').click({ trial: true });
  await button('Approve').hover();
  const top = async () => Math.round((await card('deploy').boundingBox()).y);
  const before = await top();
  await ask([filler, 'The last line.', calls([call('job'), call('job')])]);
  await card('job').nth(1).waitFor();
  await page.locator('button.lane').nth(2).waitFor();
  expect(Math.abs((await top()) - before)).toBeLessThan(2);
  await page.mouse.move(0, 0);
  await expect.poll(() => spaceBelow(messages)).toBeLessThan(2);

  await button('Deny').click();
  await button('Latest').click();
  await ask(calls([call('deploy', { to: 'last' })]));
  await shows('last');
  await button('Approve').click({ trial: true });
  const last = async () => Math.round((await card('deploy').last().boundingBox()).y);
  const asking = await last();
  await button('Approve').click();
  await notice('needs approval').waitFor({ state: 'detached' });
  expect(Math.abs((await last()) - asking)).toBeLessThan(2);
});

test('a deferred call and a sub-agent have lanes, a lane opens its card, and the child opens from that', async () => {
  replies.set('Build it.', calls([call('build')]));
  const { page, card } = await start(calls([call('job', { commit: 'abc' }), call('helper', { task: 'Build it.' })]));
  const lanes = page.locator('button.lane');
  await expect.poll(() => lanes.allTextContents()).toEqual(['job abcWaiting', 'helper sub-agent: Build it.Waiting']);
  await lanes.last().click();
  await card('helper').getByRole('definition').getByText('Build it.').waitFor();
  await card('helper').getByRole('link').click();
  await card('build').getByRole('img', { name: 'Running' }).waitFor();
});
