import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { postgres, startWorker } from '../../src/postgres.js';
import { seal, unseal } from '../../src/store/checksum.js';
import { call, calls } from '../../src/testing/index.js';
import { heldTool, openOn, startModel, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';

describe.skipIf(noPostgres)('what a cluster cannot carry out', () => {
  const server = usePostgres();
  const logger = () => ({ info() {}, warn: vi.fn() });

  test('a command of a later release is refused with a reason, and the conversation goes on', async () => {
    const [url, model, log] = [await server.database(), await startModel(['Hello.']), logger()];
    const chat = await (await openOn(model, { store: postgres(url), logger: log })).conversation('c');
    const post = `INSERT INTO meanwhile.commands (ticket, ref, command) SELECT gen_random_uuid(), ref, '${seal('{"type":"later"}')}'`;
    await server.sql(url, `${post} FROM meanwhile.conversations`);
    expect(await chat.ask('Hi.')).toBe('Hello.');
    const [{ reply }] = await server.sql(url, 'SELECT reply FROM meanwhile.commands ORDER BY position');
    expect(JSON.parse(unseal(reply))).toMatchObject({
      code: 'unknown_command',
      message: expect.stringContaining('"later"'),
    });
    expect(log.warn).toHaveBeenCalledWith({ conversation: 'c', code: 'unknown_command' }, 'command refused');
  });

  test("a lasting error of the queue is logged, and does not hold up the worker's close", async () => {
    const [url, log] = [await server.database(), logger()];
    const worker = await startWorker({
      store: postgres(url),
      tools: [heldTool('job', { remote: true }).tool],
      logger: log,
    });
    onTestFinished(() => worker.close());
    await server.sql(url, 'ALTER TABLE meanwhile_queue._private_jobs RENAME TO gone');
    await expect
      .poll(() => log.warn.mock.calls[0])
      .toMatchObject([{ reason: expect.stringContaining('does not exist') }, 'queue failed']);
  });

  test.each([
    ['stopped', (chat) => chat.stop()],
    ['cancelled', (chat, callId) => chat.cancel(callId)],
  ])('a tool on a worker can tell that it was %s', async (code, end) => {
    const job = heldTool('job', { remote: true });
    const [url, model] = [await server.database(), await startModel(({ message }) => message && calls([call('job')]))];
    const worker = await startWorker({ store: postgres(url), tools: [job.tool] });
    onTestFinished(() => worker.close());
    const chat = await (await openOn(model, { store: postgres(url), tools: [job.tool] })).conversation('c');
    await chat.send('Go.');
    const [{ signal, callId }] = await Promise.all([job.started, stateOf(chat, 'waiting')]);
    await end(chat, callId);
    await expect.poll(() => signal.reason?.code).toBe(code);
    job.finish('');
  });
});
