import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as bodyOf } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { runCommand, startCommand } from '../support/command.js';
import { startModel } from '../support/harness.js';
import { startServer } from '../support/server.js';

const SECRET = `whsec_${Buffer.alloc(32, 7).toString('base64')}`;

test('--notify loses nothing while its address hangs and the server is killed, and `activity` shows the same', async () => {
  const model = await startModel(({ message }) => `Echo \u001b[2J${message}`);
  const [tried, taken] = [[], []];
  let isUp = false;
  const receiver = createServer(async (request, response) => {
    const item = new Webhook(SECRET).verify(await bodyOf(request), request.headers);
    (isUp ? taken : tried).push(item);
    if (isUp) response.end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => receiver.close().closeAllConnections());
  const args = ['--notify', `http://127.0.0.1:${receiver.address().port}/hidden-path`];
  const env = { MEANWHILE_NOTIFY_SECRET: SECRET };
  expect(await runCommand(model, ['serve', ...args])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('MEANWHILE_NOTIFY_SECRET'),
  });

  const first = await startServer(model, args, env);
  const follower = startCommand(model, ['activity', '--follow', '--type', 'settled']);
  await first.api('PUT', '/chat');
  for (const text of ['one', 'two']) {
    await first.api('POST', '/chat/messages', { text });
    await follower.printed(new RegExp(`Z  settled   chat  Echo \\\\u001b\\[2J${text}\n`));
  }
  await expect.poll(() => tried).toHaveLength(1);
  first.child.kill('SIGKILL');
  await first.done;

  isUp = true;
  const second = await startServer(model, args, env);
  await expect.poll(() => taken, { timeout: 10_000 }).toHaveLength(2);
  expect(taken[0]).toEqual(tried[0]);
  second.child.kill('SIGTERM');
  expect((await second.done).code).toBe(0);
  expect(first.output.stderr + second.output.stderr).not.toMatch(/whsec|hidden-path/);

  const { stdout } = await runCommand(model, ['activity', '--json', '--after', taken[0].cursor]);
  expect(JSON.parse(stdout)).toEqual(taken[1]);
});
