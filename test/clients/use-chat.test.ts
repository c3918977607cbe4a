import { Chat } from '@ai-sdk/react';
import { validateUIMessages } from 'ai';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { chatTransport, isDiscarded } from '../../src/ai-sdk/index.js';
import { createHandler } from '../../src/server/index.js';
import { call, calls, fail, pause, say, think } from '../../src/testing/index.js';
import { delegation } from '../support/delegation.js';
import { deferred, eventOf, heldTool, openOn, outline, startModel, stateOf } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { pdfOf } from '../support/pdf.js';
import { TOKEN } from '../support/server.js';

/** Calls the tool that a message names, and waits if that is `deploy`. It repeats any other message, and reports results. */
function obliging({ message, results }) {
  const [, name] = /^Run (\w+)/.exec(message ?? '') ?? [];
  if (name === 'deploy') return calls([call(name)]);
  if (name) return call(name, { fast: true });
  return message ? `You said ${message}` : results.map(({ status }) => `It is ${status}.`).join(' ') || undefined;
}

function brief(part) {
  if (part.type === 'text') return isDiscarded(part) ? `(${part.text})` : part.text;
  if (!part.toolCallId) return `${part.type} ${part.text ?? part.data?.text ?? part.mediaType}`;
  return [part.type, part.preliminary ? 'so far' : part.state, part.output].filter(Boolean).join(' ');
}

const briefly = (messages) => messages.map(({ role, parts }) => `${role}: ${parts.map(brief).join(' | ')}`);

async function setUp(script, options = {}) {
  const model = await startModel(script);
  const runtime = await openOn(model, options);
  const handler = createHandler(runtime, { token: TOKEN });
  /** A `fetch` with no socket in between. The React example's test uses real ones. */
  async function direct(url, init) {
    const response = await handler(new Request(url, init));
    return new Response(response.body?.pipeThrough(new TransformStream(), { signal: init.signal }), response);
  }

  /** What a page does when it loads. */
  async function visit(connection = {}) {
    const transport = chatTransport({ url: 'http://localhost', token: TOKEN, fetch: direct, ...connection });
    onTestFinished(() => transport.disconnect('chat'));
    const messages = await transport.load('chat');
    const chat = new Chat({ id: 'chat', transport, messages, sendAutomaticallyWhen: transport.hasDecisions });
    const until = (holds) =>
      new Promise((resolve) => {
        const check = () => holds() && resolve();
        chat['~registerMessagesCallback'](check);
        chat['~registerStatusCallback'](check);
        check();
      });
    const shown = () => briefly(chat.messages);
    const shows = (text, status?) =>
      until(() => shown().join('\n').includes(text) && (!status || chat.status === status));
    const decide = (approved, reason?) => {
      const asking = chat.messages.flatMap(({ parts }) => parts).find(({ state }) => state === 'approval-requested');
      return chat.addToolApprovalResponse({ id: asking.approval.id, approved, reason });
    };
    return { transport, chat, shown, shows, decide };
  }
  return { model, runtime, visit, direct, ...(await visit()) };
}

test('a PDF reaches the model as its text, and a damaged one is refused with the cause', async () => {
  const { chat, shown, model } = await setUp(['Read.']);
  const send = (bytes) => {
    const url = `data:application/pdf;base64,${bytes.toString('base64')}`;
    return chat.sendMessage({
      text: 'Look.',
      files: [{ type: 'file', mediaType: 'application/pdf', filename: 'a.pdf', url }],
    });
  };
  await send(pdfOf(['Herons']));
  expect(model.requests[0].text).toContain('[Page 1 of 1]\nHerons');
  expect(shown()).toHaveLength(2);
  expect(shown()[1]).toContain('Read.');
  await send(pdfOf(['Herons']).subarray(0, 99));
  expect(chat.error.message).toContain('a.pdf is a damaged PDF');
});

test('reasoning and text stream in, and the stored conversation loads as the same messages with their files', async () => {
  const rest = deferred();
  const { chat, shown, shows, visit, model } = await setUp([
    [think('Looking.'), 'A dot.', pause(rest.promise)],
    'Notes.',
  ]);
  expect(chat.messages).toEqual([]);
  await chat.resumeStream();
  const dot = {
    type: 'file',
    mediaType: 'image/png',
    filename: 'dot.png',
    url: `data:image/png;base64,${RED_DOT.toString('base64')}`,
  };
  const sent = chat.sendMessage({ text: 'What is it?', files: [dot] });
  await shows('reasoning Looking. | A dot.', 'streaming');
  rest.resolve();
  await sent;
  expect(model.requests[0].images).toHaveLength(1);
  const notes = {
    type: 'file',
    mediaType: 'text/plain',
    filename: 'a.txt',
    url: 'data:text/plain;charset=utf-8,caf%C3%A9',
  };
  await chat.sendMessage({ files: [notes] });
  expect([chat.status, shown().at(-1)]).toEqual(['ready', 'assistant: Notes.']);

  const { messages } = (await visit()).chat;
  expect((await validateUIMessages({ messages })).map(({ parts }) => parts)).toMatchObject([
    [{ text: 'What is it?' }, dot],
    [{ text: 'A dot.', state: 'done' }],
    [notes],
    [{ text: 'Notes.' }],
  ]);
  await chat.sendMessage({ files: [{ ...dot, url: '/dot.png' }] });
  expect(chat.error).toMatchObject({ code: 'invalid_argument' });
});

test.each(['on the same page', 'after a reload'])('a late result reaches an earlier message %s', async (where) => {
  const job = heldTool('build', { graceMs: 0 });
  let page = await setUp(obliging, { tools: [job.tool] });
  void page.chat.sendMessage({ text: 'Run build.' });
  (await job.started).show('half');
  await page.shows('tool-build so far half');
  void page.chat.sendMessage({ text: 'hello' });
  await page.shows('You said hello', 'streaming');
  if (where === 'after a reload') {
    await page.transport.disconnect('chat');
    page = await page.visit();
    // React's strict mode resumes twice, which aborts the first stream.
    void page.chat.resumeStream();
    await page.shows('You said hello', 'streaming');
    void page.chat.resumeStream();
  }
  job.finish('built');
  await page.shows('It is', 'ready');
  expect(page.shown()).toEqual([
    'user: Run build.',
    'assistant: tool-build output-available built',
    'user: hello',
    'assistant: You said hello | It is ok.',
  ]);
  expect(page.chat.messages[1].parts[0].input).toEqual({ fast: true });
});

/** The model's first reply is held until `rest` resolves, and a second message is queued behind it. */
async function reloadWithQueuedMessage() {
  const rest = deferred();
  const { chat, transport, shows, visit, runtime } = await setUp([['One.', pause(rest.promise)], 'Two.']);
  void chat.sendMessage({ text: 'First.' });
  await shows('One.');
  void chat.sendMessage({ text: 'Second.' });
  const stored = await runtime.conversation('chat');
  await eventOf(stored, ({ status }) => status?.queued.length > 0);
  return { chat, transport, shows, stored, rest, reloaded: await visit() };
}

test('a reload in mid-turn keeps the draft and a queued message, and misses nothing that ends before the resume', async () => {
  const { chat, shows, reloaded, rest } = await reloadWithQueuedMessage();
  const whole = ['user: First.', 'assistant: One.', 'user: Second.', 'assistant: Two.'];
  expect(reloaded.shown()).toEqual([...whole.slice(0, 3), 'assistant: ']);
  rest.resolve();
  await shows('Two.', 'ready');
  await reloaded.chat.resumeStream();
  expect([briefly(chat.messages), reloaded.shown()]).toEqual([whole, whole]);
});

test('a message that is withdrawn elsewhere is marked, also between two streams, and is not loaded again', async () => {
  const { chat, transport, shows, stored, reloaded, rest } = await reloadWithQueuedMessage();
  await stored.withdraw({ key: chat.messages[2].id });
  await shows('user: Second.\nassistant: data-withdrawn Second.');
  expect(briefly(await transport.load('chat'))).toEqual(['user: First.', 'assistant: One.']);
  rest.resolve();
  await stored.settled();
  await reloaded.chat.resumeStream();
  expect(reloaded.shown().slice(2)).toEqual(['user: Second.', 'assistant: data-withdrawn Second.']);
});

test('a call is approved while another runs, and one is denied after a reload', async () => {
  const [job, deploy] = [heldTool('build', { graceMs: 0 }), heldTool('deploy', { approval: true, graceMs: 0 })];
  const script = (request) => (request.message === 'Both.' ? [call('build'), call('deploy')] : obliging(request));
  const { chat, shown, shows, decide, visit, runtime } = await setUp(script, { tools: [job.tool, deploy.tool] });
  await chat.sendMessage({ text: 'Both.' });
  expect(shown().at(-1)).toBe('assistant: tool-build input-available | tool-deploy approval-requested');
  await decide(true);
  await shows('tool-deploy input-available', 'streaming');
  deploy.finish('live');
  await shows('It is ok.');
  job.finish('built');
  await shows('It is ok. | It is ok.', 'ready');
  expect(shown().at(-1)).toContain('tool-build output-available built | tool-deploy output-available live');

  await chat.sendMessage({ text: 'Run deploy.' });
  const reloaded = await visit();
  await reloaded.chat.resumeStream();
  await reloaded.decide(false, 'Not on a Friday.');
  await reloaded.shows('tool-deploy output-denied | It is error.', 'ready');
  expect(outline(await runtime.read('chat')).join('\n')).toContain('Not on a Friday.');
  expect(deploy.runs).toHaveLength(1);
});

test("a request for approval has its tool's preview, also after a reload", async () => {
  const preview = { text: 'Replaces the live site.' };
  const deploy = heldTool('deploy', { approval: true, preview: () => preview });
  const { chat, visit } = await setUp(obliging, { tools: [deploy.tool] });
  await chat.sendMessage({ text: 'Run deploy.' });
  for (const { messages } of [chat, (await visit()).chat]) {
    expect(messages.at(-1).parts).toMatchObject([{ state: 'approval-requested', approval: { descriptor: preview } }]);
  }
});

test('a decision in an earlier message is sent once, and a result with no stream of its own is not lost', async () => {
  const [job, deploy] = [heldTool('build', { graceMs: 0 }), heldTool('deploy', { approval: true, graceMs: 0 })];
  const { chat, shown, shows, decide } = await setUp(obliging, { tools: [job.tool, deploy.tool] });
  await chat.sendMessage({ text: 'Run deploy.' });
  await chat.sendMessage({ text: 'Run build.' });
  await decide(false);
  await shows('tool-deploy output-denied | It is error.');
  job.finish('built');
  await shows('It is ok.', 'ready');
  expect(shown()[1]).toContain('tool-build output-available built');
  await chat.resumeStream();
  expect(shown()[3]).toBe('assistant: tool-build output-available built');
});

test("a sub-agent's request for approval is decided in its parent's chat", async () => {
  const { agents, script, deploy } = delegation();
  const { chat, shown, shows, decide } = await setUp(script, { agents });
  await chat.sendMessage({ text: 'Go.' });
  expect(shown().at(-1)).toBe('assistant: tool-helper input-available | tool-deploy approval-requested');
  await decide(true);
  await shows('| Finished.', 'ready');
  expect(shown().at(-1)).toMatch(/tool-helper output-available .*Finished.* tool-deploy output-available Its outcome/s);
  expect(deploy.runs).toHaveLength(1);
});

test('an abort only ends the streams, stop ends the work, a resume shows that, and news from elsewhere comes as data', async () => {
  const job = heldTool('build', { graceMs: 0 });
  const { transport, chat, shown, shows, runtime } = await setUp(obliging, { tools: [job.tool] });
  await transport.stop('chat');
  expect(await runtime.list()).toEqual([]);
  void chat.sendMessage({ text: 'Run build.' });
  await shows('tool-build');
  const { signal, show } = await job.started;
  const stored = await runtime.conversation('chat');
  await stateOf(stored, 'waiting');
  // This is what `useChat` does when it unmounts.
  await chat.stop();
  show('half');
  void chat.resumeStream();
  await shows('tool-build so far half', 'streaming');
  expect(signal.aborted).toBe(false);
  await transport.stop('chat');
  await chat.resumeStream();
  expect([signal.aborted, chat.status, shown().at(-1)]).toEqual([true, 'ready', 'assistant: tool-build output-error']);

  job.finish('too late');
  await stored.ask('hi');
  await stored.send('CI passed.', { role: 'system' });
  await stateOf(stored, 'quiet');
  await chat.resumeStream();
  expect(shown()).toEqual([
    'user: Run build.',
    expect.stringMatching(/data-user hi \| You said hi \| data-note CI passed\.$/),
  ]);
});

test('a message is not mistaken for one with the same text that was sent from elsewhere', async () => {
  const { chat, shown, runtime } = await setUp(obliging);
  await chat.sendMessage({ text: 'hello' });
  await (await runtime.conversation('chat')).ask('yes');
  await chat.sendMessage({ text: 'yes' });
  expect(shown().slice(-2)).toEqual(['user: yes', 'assistant: data-user yes | You said yes | You said yes']);
});

test('a failed draft is marked, a stall is an error that regenerate leaves, and history is never rewritten', async () => {
  const seen = deferred();
  const cutOff = [say('Wrong', { finished: false }), pause(seen.promise), fail('disconnect')];
  const { chat, shown, shows, runtime } = await setUp([cutOff, 'Right.', fail('usageLimit'), 'Back.']);
  const sent = chat.sendMessage({ text: 'One.' });
  await shows('Wrong');
  seen.resolve();
  await sent;
  expect(shown()).toEqual(['user: One.', 'assistant: (Wrong) | Right.']);

  await chat.sendMessage({ text: 'Two.' });
  expect([chat.status, chat.error.message]).toEqual(['error', (await runtime.describe('chat')).status.stall.message]);
  await chat.regenerate();
  expect([chat.status, ...shown().slice(2)]).toEqual(['ready', 'user: Two.', 'assistant: Back.']);
  await chat.regenerate();
  expect(shown().slice(2)).toEqual(['user: Two.', 'assistant: Back.']);
  await chat.sendMessage({ text: 'Edited.', messageId: chat.messages[0].id });
  expect(chat.error).toMatchObject({ code: 'invalid_state' });
  expect(outline(await runtime.read('chat')).filter((line) => line.startsWith('User'))).toHaveLength(2);
});

test('a message whose answer was lost is stored once when it is sent again, and a deleted chat starts anew', async () => {
  const { visit, runtime, direct } = await setUp(obliging);
  let loses = true;
  const lossy = async (url, init) => {
    const response = await direct(url, init);
    if (loses && new URL(url).pathname.endsWith('/messages')) throw new TypeError('fetch failed');
    return response;
  };
  const { chat, shown } = await visit({ fetch: lossy, retryMs: 0, context: { team: 'docs' }, timeZone: 'Asia/Tokyo' });
  await chat.sendMessage({ text: 'hi' });
  expect(chat.error).toMatchObject({ code: 'unreachable' });
  loses = false;
  await chat.regenerate();
  expect(shown()).toEqual(['user: hi', 'assistant: You said hi']);
  expect(await runtime.describe('chat')).toMatchObject({
    boxCount: 2,
    context: { team: 'docs' },
    timeZone: 'Asia/Tokyo',
  });

  await runtime.delete('chat');
  chat.messages = [];
  await chat.sendMessage({ text: 'anew' });
  expect(shown()).toEqual(['user: anew', 'assistant: You said anew']);
  await expect(visit({ token: 'wrong' })).rejects.toMatchObject({ code: 'unauthorized' });
});

test('it bundles for a browser with nothing of Node, and nothing of ai', async () => {
  const options = { entryPoints: ['src/ai-sdk/index.ts'], bundle: true, write: false, metafile: true };
  const { metafile } = await build({ ...options, platform: 'browser' });
  expect(
    Object.keys(metafile.inputs).filter((file) =>
      /node_modules\/(?!p-limit|yocto-queue|eventsource-parser)/.test(file),
    ),
  ).toEqual([]);
});
