// Servers that have only met a mock.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { readRequest } from '../../src/testing/request.js';
import { respond } from '../../src/testing/respond.js';
import { openOn } from '../support/harness.js';
import { BLUE_DOT, RED_DOT } from '../support/images.js';
import { freePort } from '../support/postgres-server.js';
import { checkpointsIn, homeWith, prose, providerAt } from './support.js';

const LM_STUDIO = {
  '/api/v0/models': { data: [{ id: 'tiny', type: 'llm', state: 'loaded', loaded_context_length: 10_000 }] },
};

const picture = (data) => ({ attachments: [{ name: 'dot.png', data }] });
const isBlue = (url) => url.includes(BLUE_DOT.toString('base64'));

/** `refuse` gives the status and the message of a request that is to fail. `pages` are what it answers to a GET, unless `drops` holds. */
async function chatOn({ refuse = (_request) => undefined, pages = {}, drops = (_get) => false, model = undefined }) {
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
    requests.push(request);
    const [status, message] = refuse(request) ?? [];
    if (status) response.writeHead(status).end(JSON.stringify({ error: { message } }));
    else await respond(response, 'Hi.', request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const config = `${providerAt(`http://127.0.0.1:${server.address().port}`)}env_http_headers = { x-gate = "GATE" }\n`;
  const runtime = await openOn(await homeWith(config, { GATE: 'open' }), { model });
  return { runtime, chat: await runtime.conversation('chat'), requests, fetched };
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

test('a picture is not blamed for a server that fails without it too', async () => {
  let isDown = true;
  const { chat, requests } = await chatOn({ refuse: () => (isDown ? [500, 'Down.'] : undefined) });
  await expect(chat.ask('One.', picture(RED_DOT))).rejects.toThrow('HTTP 500');
  expect(requests).toHaveLength(8);
  isDown = false;
  await chat.ask('Two.');
  expect(requests.at(-1).images).toHaveLength(1);
});

test('a window that only an error names is learned from it, and a checkpoint follows', async () => {
  const tooLong = [400, "This model's maximum context length is 8000 tokens."];
  const { chat } = await chatOn({ refuse: ({ bytes }) => (bytes > 30_000 ? tooLong : undefined) });
  for (let turn = 0; turn < 3; turn += 1) await chat.ask(prose(2000));
  expect(checkpointsIn(await chat.boxes())).not.toEqual([]);
  expect((await chat.models()).current.contextLimit).toBe(7200);
});

test('a local server that is not running is named', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const home = await homeWith('model_provider = "ollama"\nmodel = "tiny"', { CODEX_OSS_BASE_URL: `${url}/v1` });
  const chat = await (await openOn(home)).conversation('chat');
  await expect(chat.ask('Hello.')).rejects.toThrow(`Ollama does not answer at ${url}. Start it`);
});
