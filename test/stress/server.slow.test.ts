import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { writeAttachment } from '../../src/boxes/attachment.js';
import { newBox } from '../../src/boxes/box.js';
import { openOn, startModel } from '../support/harness.js';
import { longHistory } from '../support/long-history.js';
import { noise } from '../support/noise.js';
import { startServer, TOKEN } from '../support/server.js';
import { SMALL_HEAP, TIME_LIMIT_MS } from './support.js';

const MB = 2 ** 20;
const linesOf = (boxes) => boxes.map((box, at) => JSON.stringify({ id: at + 1, ...box })).join('\n');
const memoryOf = ({ child }) => Number(execFileSync('ps', ['-o', 'rss=', '-p', `${child.pid}`])) * 1024;

const HISTORIES = {
  'small boxes': () => longHistory(14_000),
  'large boxes': () => linesOf(Array.from({ length: 40 }, (_, at) => newBox('User Message', `${at} `.repeat(170_000)))),
  'one picture': () => {
    const file = { kind: 'image', name: 'a.png', mediaType: 'image/png', base64: noise(15 * MB).toString('base64') };
    return linesOf([writeAttachment(file)]);
  },
};

async function serve(history: string) {
  const model = await startModel(() => 'Here.');
  const runtime = await openOn(model);
  await runtime.import('long', history);
  await runtime.close();
  return startServer(model, [], SMALL_HEAP);
}

/** Asks for a path, and reads nothing once the answer has begun. */
async function stall({ url }, path: string): Promise<void> {
  const { port, host } = new URL(url);
  const socket = connect(Number(port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(
    `GET /v1/conversations/long/${path} HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${TOKEN}\r\n\r\n`,
  );
  await once(socket, 'readable');
}

describe('under a small heap', { timeout: TIME_LIMIT_MS }, () => {
  // A reader of a long history fills some 4 MB of socket buffers. A thousand of them would use up the memory that Linux
  // allows for TCP, which slows the connections of every other test.
  test.for([
    ['small boxes', 'events', 200],
    ['large boxes', 'events', 200],
    ['one picture', 'events', 1000],
    ['large boxes', 'boxes', 200],
    ['large boxes', 'export', 200],
    ['one picture', 'attachments/1', 30],
  ])('a history of %s, with readers of %s that never read, leaves the server small', async ([history, path, count]) => {
    const server = await serve(HISTORIES[history]());
    await stall(server, path);
    await server.api('PUT', '/other');
    const before = memoryOf(server);
    for (let started = 0; started < count; started += 10)
      await Promise.all(Array.from({ length: 10 }, () => stall(server, path)));
    expect((await fetch(`${server.url}health`)).status).toBe(200);
    await server.api('POST', '/other/messages', { text: 'Are you there?' });
    await server.eventsUntil('/other/events', (event) => event.box?.contents === 'Here.');
    const added = (memoryOf(server) - before) / MB;
    console.log(`${count} readers of ${path} on ${history} added ${Math.round(added)} MB.`);
    expect(added).toBeLessThan(150);
  });

  test('twenty bodies of 30 MB at once are each refused for their own reason', async () => {
    const server = await serve(linesOf([newBox('User Message', 'Hello.')]));
    const body = JSON.stringify({ text: '漢'.padEnd(30 * MB, 'x') });
    const answers = await Promise.all(Array.from({ length: 20 }, () => server.api('POST', '/long/messages', body)));
    expect(new Set(answers.map(({ body }) => /messageChars/.test(body.error.message)))).toEqual(new Set([true]));
  });
});
