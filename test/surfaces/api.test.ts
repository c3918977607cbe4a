import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { json } from 'node:stream/consumers';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { expect, onTestFinished, test } from 'vitest';
import { createHandler } from '../../src/server/index.js';
import { readAttachment } from '../../src/state/index.js';
import { call, pause, say } from '../../src/testing/index.js';
import { deferred, heldTool, openOn, outline, resultsOf, setUp, stateOf } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { framesOf, inState, serveRuntime, TOKEN } from '../support/server.js';

const boxesIn = (events) => events.filter(({ type }) => type === 'box');

test('a client that hangs up mid-turn cancels nothing, and resumes with no box missed or doubled', async () => {
  const rest = deferred();
  const build = heldTool('build');
  const script = [[say('Starting.'), pause(rest.promise), call('build')], undefined, 'Built.'];
  const { runtime, chat } = await setUp(script, { tools: [build.tool] });
  const { api, eventsUntil } = await serveRuntime(runtime);
  await api('POST', '/chat/messages', { text: 'a\u2028b\0\r\né漢😀\ud800' });
  const before = boxesIn(await eventsUntil('/chat/events', ({ type }) => type === 'delta'));

  rest.resolve();
  await stateOf(chat, 'waiting');
  build.finish('built');
  const headers = { 'Last-Event-ID': before.at(-1).eventId };
  const all = [...before, ...boxesIn(await eventsUntil('/chat/events?after=0', inState('quiet'), headers))];
  expect(all.map(({ box }) => box)).toEqual(await chat.boxes());
  expect(all.map(({ eventId }) => Number(eventId))).toEqual(all.map(({ box }) => box.id));
  expect(all[0].box.contents).toBe('a\u2028b\0\r\né漢😀\ud800');
  expect(all.at(-1).box.contents).toBe('Built.');
});

test('requests with no Content-Length work, as curl and streaming clients send them', async () => {
  const { runtime, chat } = await setUp(['Noted.']);
  const { url, api } = await serveRuntime(runtime);
  const { status } = await fetch(`${url}v1/conversations/chat/messages`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json' },
    body: new Blob(['{"text":"In chunks."}']).stream(),
    duplex: 'half',
  });
  expect(status).toBe(202);
  await chat.settled();
  expect((await api('DELETE', '/chat')).status).toBe(204);
});

test('requests that fetch could not make get JSON errors too', async () => {
  const { url } = await serveRuntime((await setUp([])).runtime);
  const answer = async (method, extra) => {
    const headers = { Authorization: `Bearer ${TOKEN}`, ...extra };
    const [response] = await once(httpRequest(`${url}v1/conversations`, { method, headers }).end(), 'response');
    return [response.statusCode, (await json(response)).error.code, response.headers.allow];
  };
  expect(await answer('TRACE')).toEqual([405, 'method_not_allowed', 'GET, HEAD']);
  expect(await answer('GET', { Host: 'two words' })).toEqual([400, 'invalid_argument', undefined]);
});

test('a webhook wakes the model with a System Message, once for each key', async () => {
  const { runtime, chat } = await setUp(['Noted.']);
  const { api } = await serveRuntime(runtime);
  const post = (text) => api('POST', '/chat/system-messages', { text }, { 'Idempotency-Key': 'run-7' });
  expect(await post('CI passed.')).toEqual({ status: 202, body: { id: expect.any(String), duplicate: false } });
  expect(await post('CI passed.')).toEqual({ status: 202, body: { id: expect.any(String), duplicate: true } });
  expect(await post('CI failed.')).toMatchObject({ status: 409, body: { error: { code: 'key_conflict' } } });
  await chat.settled();
  expect(outline(await chat.boxes())).toEqual(['System Message: CI passed.', 'Agent Response: Noted.']);
});

test('calls are approved, denied, cancelled and stopped by their sequence', async () => {
  const job = heldTool('job', { approval: true });
  const script = ({ message }) => (message ? [call('job'), call('job'), call('job')] : undefined);
  const { runtime, chat } = await setUp(script, { tools: [job.tool] });
  const { api } = await serveRuntime(runtime);
  await chat.send('Go.');
  await stateOf(chat, 'waiting');
  const post = async (path, body) => (await api('POST', `/chat/${path}`, body)).body;
  expect(await post('calls/1/approval', { approved: true })).toEqual({ decided: true });
  await job.started;
  expect(await post('calls/1/approval', { approved: false })).toEqual({ decided: false });
  expect(await post('calls/2/approval', { approved: false, reason: 'Not today.' })).toEqual({ decided: true });
  expect(await post('calls/1/cancel')).toEqual({ cancelled: true });
  job.finish('late');
  expect((await api('POST', '/chat/stop')).status).toBe(204);
  expect(await post('calls/1/cancel')).toEqual({ cancelled: false });
  expect(await post('calls/4/cancel')).toMatchObject({ error: { code: 'not_found' } });
  expect(resultsOf(await chat.boxes()).map(({ text }) => text)).toEqual([
    expect.stringMatching(/denied.*Not today/),
    expect.stringMatching(/^Cancelled\./),
    expect.stringMatching(/stopped/),
  ]);
  expect(job.runs).toHaveLength(1);
});

test('reading starts nothing, and retry resumes paused work', async () => {
  const { model, runtime: first, chat } = await setUp([pause(new Promise(() => {})), 'Here.']);
  await chat.send('Hello?');
  await model.request(() => true);
  await first.close();
  const { api, request, eventsUntil } = await serveRuntime(await openOn(model));
  for (const path of ['', '/chat/boxes', '/chat/export']) await (await request('GET', path)).text();
  await eventsUntil('/chat/events', inState('running'));
  expect((await api('GET', '/chat')).body.paused).toBe(true);
  await api('POST', '/chat/retry');
  expect(boxesIn(await eventsUntil('/chat/events', inState('quiet'))).at(-1).box.contents).toBe('Here.');
});

test('an image is stored whole, and a stream can leave its bytes out', async () => {
  const { runtime } = await setUp(['A dot.']);
  const { api, request, eventsUntil } = await serveRuntime(runtime);
  const base64 = RED_DOT.toString('base64');
  await api('POST', '/chat/messages', { text: 'See.', attachments: [{ name: 'dot.png', base64 }] });
  const fileIn = async (query) =>
    readAttachment(boxesIn(await eventsUntil(`/chat/events${query}`, inState('quiet')))[1].box);
  expect(await fileIn('')).toMatchObject({ name: 'dot.png', base64 });
  expect(await fileIn('?images=omit')).toMatchObject({ name: 'dot.png', base64: '' });
  const response = await request('GET', '/chat/attachments/2');
  expect(response.headers.get('Content-Type')).toBe('image/png');
  expect(Buffer.from(await response.arrayBuffer()).toString('base64')).toBe(base64);
});

test('a reader that falls behind is dropped with an error, and holds nothing up', async () => {
  const { runtime, chat } = await setUp(() => 'Yes.', { limits: { eventBacklog: 3 } });
  const headers = { Authorization: `Bearer ${TOKEN}` };
  const handler = createHandler(runtime, { token: TOKEN });
  const response = await handler(new Request('http://localhost/v1/conversations/chat/events', { headers }));
  const reader = response.body.getReader();
  await reader.read();
  reader.releaseLock();
  for (const text of ['There?', 'Still there?']) expect(await chat.ask(text)).toBe('Yes.');
  const events = [];
  for await (const event of framesOf(response)) events.push(event);
  expect(events).toMatchObject([{ type: 'error', error: { code: 'limit_exceeded' } }]);
});

test('turns and tool calls make spans that hold no conversation text', async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  const failing = heldTool('build', { run: () => Promise.reject(new Error('secret result')) });
  const script = ({ message }) => (message ? call('build', { target: 'secret' }) : 'secret answer');
  const { runtime } = await setUp(script, { tools: [failing.tool] });
  const { api, eventsUntil } = await serveRuntime(runtime);
  await api('POST', '/chat/messages', { text: 'secret prompt' });
  await eventsUntil('/chat/events', inState('quiet'));

  const spans = () =>
    exporter.getFinishedSpans().map(({ name, attributes, status, events }) => ({ name, attributes, status, events }));
  await expect
    .poll(() => spans().find(({ name }) => name === 'invoke_agent default'))
    .toMatchObject({
      attributes: {
        'gen_ai.operation.name': 'invoke_agent',
        'gen_ai.conversation.id': 'chat',
        'gen_ai.agent.name': 'default',
        'gen_ai.usage.input_tokens': expect.toSatisfy((tokens) => tokens > 0),
      },
    });
  expect(spans().find(({ name }) => name === 'execute_tool build')).toMatchObject({
    attributes: { 'gen_ai.tool.name': 'build', 'gen_ai.conversation.id': 'chat', 'error.type': 'tool_error' },
    status: { code: SpanStatusCode.ERROR },
  });
  expect(JSON.stringify(spans())).not.toMatch(new RegExp(`secret|${TOKEN}`));
});
