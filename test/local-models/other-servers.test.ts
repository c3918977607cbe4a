// Servers that have only met a mock.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readRequest } from '../../src/testing/request.js';
import { respond } from '../../src/testing/respond.js';
import { call, refuse as decline, pause } from '../../src/testing/steps.js';
import { runCommand } from '../support/command.js';
import { openOn } from '../support/harness.js';
import { BLUE_DOT, RED_DOT } from '../support/images.js';
import { freePort } from '../support/postgres-server.js';
import { checkpointsIn, digits, homeWith, prose, providerAt, weather } from './support.js';

const LM_STUDIO = {
  '/api/v0/models': { data: [{ id: 'tiny', type: 'llm', state: 'loaded', loaded_context_length: 10_000 }] },
};

const picture = (data) => ({ attachments: [{ name: 'dot.png', data }] });
const isBlue = (url) => url.includes(BLUE_DOT.toString('base64'));

/** `refuse` gives the status and the message of a request that is to fail. `pages` are what it answers to a GET, unless `drops` holds. */
async function chatOn({
  refuse = (_request) => undefined,
  pages = {},
  drops = (_get) => false,
  model = undefined,
  reply = 'Hi.',
  replyTo = (_request) => reply,
  tools = undefined,
  dotEnv = '',
}) {
  const requests = [];
  const fetched = [];
  const server = createServer(async (incoming, response) => {
    const body = await text(incoming);
    if (!body) {
      fetched.push(incoming.url);
      if (drops(incoming)) return incoming.socket.destroy();
      return response.writeHead(pages[incoming.url] ? 200 : 404).end(JSON.stringify(pages[incoming.url]));
    }
    const request = readRequest(body);
    requests.push({ ...request, gate: incoming.headers['x-gate'] });
    const [status, message] = refuse(request) ?? [];
    if (status) response.writeHead(status).end(JSON.stringify({ error: { message } }));
    else await respond(response, replyTo(request), request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const config = `${providerAt(`http://127.0.0.1:${server.address().port}`)}env_http_headers = { x-gate = "GATE" }\n`;
  const home = await homeWith(config, { GATE: 'open' });
  if (dotEnv) await writeFile(join(home.codex.home, '.env'), dotEnv);
  const runtime = await openOn(home, { model, tools });
  return { home, runtime, chat: await runtime.conversation('chat'), requests, fetched };
}

test("a provider of the user's own is asked nothing about one of OpenAI's models", async () => {
  const { chat, requests, fetched } = await chatOn({ model: 'gpt-5.5' });
  await chat.ask('Hello.');
  expect(fetched).toEqual([]);
  expect(requests[0].instructions).toContain('You are an assistant');
  expect(JSON.stringify(requests[0].body)).toContain('"required":["name","arguments"]');
});

test('LM Studio tells its window and that its model cannot see, and gets the instructions from the user', async () => {
  const { chat, requests } = await chatOn({ pages: LM_STUDIO, drops: ({ headers }) => headers['x-gate'] !== 'open' });
  await chat.ask('Hello.', picture(RED_DOT));
  expect(requests[0].text).toMatch(/^You are an assistant.*Hello\..*cannot see pictures/s);
  expect((await chat.models()).current.contextLimit).toBe(9000);
});

test("our questions carry the key that Codex takes from its home's .env", async () => {
  const { chat, requests } = await chatOn({
    pages: LM_STUDIO,
    drops: ({ headers }) => headers['x-gate'] !== 'saved',
    dotEnv: '# The key\r\n\r\nGATE="saved"\r\n',
  });
  await chat.ask('Hello.');
  expect(requests[0].gate).toBe('saved');
  expect(requests[0].text).toMatch(/^You are an assistant/);
});

test('the window of a model that LM Studio loads on demand is learned, guarded and kept', async () => {
  const unloaded = { '/api/v0/models': { data: [{ id: 'tiny', type: 'llm', state: 'not-loaded' }] } };
  const pages = { ...unloaded };
  const { home, chat, requests } = await chatOn({ pages });
  expect((await runCommand(home, ['doctor'])).stdout).toContain('tiny on LM Studio is not loaded. Load the model');
  await chat.ask('One.');
  Object.assign(pages, LM_STUDIO);
  await expect(chat.ask(digits(10_000))).rejects.toThrow('does not fit');
  expect(requests.filter((request) => request.text.includes(digits(10_000)))).toEqual([]);
  Object.assign(pages, unloaded);
  await chat.ask('Two.');
  expect((await chat.models()).current.contextLimit).toBe(9000);
});

test("a local model's refusal stalls the conversation after one request", async () => {
  const { chat, requests } = await chatOn({ pages: LM_STUDIO, reply: decline('No.') });
  await expect(chat.ask('Hello.')).rejects.toThrow('declined to answer');
  expect(requests).toHaveLength(1);
});

test("the choice of models is the server's own, and OpenAI's only if an unknown server lists none", async () => {
  const pages = {};
  const { chat, requests } = await chatOn({ pages });
  const names = async () => (await chat.models()).available.map(({ model }) => model);
  expect(await names()).toContain('gpt-5.5');
  pages['/v1/models'] = { data: [{ id: 'tiny' }, { id: 'large' }] };
  expect(await names()).toEqual(['tiny', 'large']);
  await chat.update({ model: 'large', effort: 'high' });
  await chat.ask('Hello.');
  expect(requests[0].body).toMatchObject({ model: 'large', reasoning: { effort: 'high' } });
});

test('a server that drops our questions still gets its turns, and is recognised once it answers', async () => {
  let isDeaf = true;
  const { chat } = await chatOn({ pages: LM_STUDIO, drops: () => isDeaf });
  expect(await chat.ask('One.')).toBe('Hi.');
  isDeaf = false;
  await chat.ask('Two.');
  await expect.poll(async () => (await chat.models()).current.contextLimit).toBe(9000);
});

test.for([
  [404, 'There is no model tiny-vision.'],
  [401, 'This key is for the image API.'],
])('a picture is not blamed for a %i that has another cause', async (failure) => {
  let isBroken = true;
  const { chat, requests } = await chatOn({ model: 'tiny-vision', refuse: () => (isBroken ? failure : undefined) });
  await expect(chat.ask('One.', picture(RED_DOT))).rejects.toThrow(failure[1]);
  isBroken = false;
  await chat.ask('Two.');
  expect(requests.at(-1).images).toHaveLength(1);
});

test('a picture that the server has accepted is not blamed along with a new one', async () => {
  const { chat, runtime, requests } = await chatOn({
    refuse: ({ images }) => (images.some(isBlue) ? [400, 'Bad image.'] : undefined),
  });
  await chat.ask('One.', picture(RED_DOT));
  await (await runtime.conversation('other')).ask('Two.', {
    attachments: [RED_DOT, BLUE_DOT].flatMap((data) => picture(data).attachments),
  });
  expect(requests.map(({ images }) => images.length)).toEqual([1, 2, 1]);
});

test.for([
  [400, 'This is not a multimodal model.', 1],
  [404, 'Nothing here takes image input.', 2],
  [500, 'Codex drops these words.', 4],
])('a picture that is refused with %i is left out, and the others stay', async ([status, message, refusals]) => {
  const { chat, requests } = await chatOn({
    refuse: ({ images }) => (images.some(isBlue) ? [status, message] : undefined),
  });
  await chat.ask('One.', picture(RED_DOT));
  await chat.ask('Two.', picture(BLUE_DOT));
  await chat.ask('Three.');
  expect(requests).toHaveLength(3 + refusals);
  expect(requests.at(-1).images).toHaveLength(1);
  expect(requests.at(-1).text).toContain("this model's server refuses it");
});

test('a picture that is sent during a response does not count as accepted when that response ends', async () => {
  const run = (_input, { attach }) => {
    attach({ name: 'dot.png', data: BLUE_DOT });
    return 'See the map.';
  };
  const hasResult = async () => (await chat.boxes()).some(({ type }) => type === 'Tool Result');
  const { chat, requests } = await chatOn({
    tools: [{ ...weather, run }],
    refuse: ({ images }) => (images.some(isBlue) ? [500, 'Codex drops these words.'] : undefined),
    replyTo: ({ text }) =>
      text.includes('See the map.')
        ? 'Done.'
        : [call('weather', { city: 'Oslo' }), pause(vi.waitUntil(hasResult, { timeout: 40_000 }))],
  });
  expect(await chat.ask('Hello.')).toBe('Done.');
  expect(requests.at(-1).text).toContain("this model's server refuses it");
});

test('a picture is not blamed for a server that fails without it too', async () => {
  let isDown = true;
  const { chat, requests } = await chatOn({ refuse: () => (isDown ? [500, 'Down.'] : undefined) });
  await expect(chat.ask('One.', picture(RED_DOT))).rejects.toThrow('HTTP 500');
  expect(requests).toHaveLength(8);
  isDown = false;
  await chat.ask('Two.');
  expect(requests.at(-1).images).toHaveLength(1);
});

test('a picture that was blamed for a short outage is tried again a minute later', async () => {
  let isDown = true;
  const { chat, runtime, requests } = await chatOn({
    refuse: ({ images }) => (isDown && images.length > 0 ? [500, 'Down.'] : undefined),
  });
  await chat.ask('One.', picture(RED_DOT));
  expect(requests.at(-1).images).toEqual([]);
  isDown = false;
  const now = Date.now;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 61_000);
  onTestFinished(() => clock.mockRestore());
  await (await runtime.conversation('other')).ask('Two.', picture(RED_DOT));
  expect(requests.at(-1).images).toHaveLength(1);
});

test('a window that only an error names is learned from it, and a checkpoint follows', async () => {
  const tooLong = [400, "This model's maximum context length is 8000 tokens."];
  const { chat } = await chatOn({ refuse: ({ bytes }) => (bytes > 30_000 ? tooLong : undefined) });
  for (let turn = 0; turn < 3; turn += 1) await chat.ask(prose(2000));
  expect(checkpointsIn(await chat.boxes())).not.toEqual([]);
  expect((await chat.models()).current.contextLimit).toBe(7200);
});

test('results that are sent during a slow response count towards a window that the server would cut to', async () => {
  const resultsIn = ({ text }) => text.split(digits(5500)).length - 1;
  let responses = 0;
  const { chat, requests } = await chatOn({
    pages: LM_STUDIO,
    tools: [{ ...weather, run: () => digits(5500) }],
    replyTo() {
      const count = ++responses;
      if (count > 2) return 'Done.';
      const isSent = async () => (await chat.boxes()).filter(({ type }) => type === 'Tool Result').length >= count;
      return [call('weather', { city: `City ${count}` }), pause(vi.waitUntil(isSent, { timeout: 40_000 }))];
    },
  });
  await chat.ask('Hello.');
  expect(Math.max(...requests.map(resultsIn))).toBe(1);
});

test('a local server that is not running is named', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const home = await homeWith('model_provider = "ollama"\nmodel = "tiny"', { CODEX_OSS_BASE_URL: `${url}/v1` });
  const chat = await (await openOn(home)).conversation('chat');
  await expect(chat.ask('Hello.')).rejects.toThrow(`Ollama does not answer at ${url}. Start it`);
});
