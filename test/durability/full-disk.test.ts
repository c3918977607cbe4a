import { execFileSync, spawnSync } from 'node:child_process';
import { describe, expect, onTestFinished, test } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { call, calls, pause } from '../../src/testing/index.js';
import { eventOf, heldTool, openOn, outline, resultsOf, startModel, stateOf } from '../support/harness.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { code } from '../support/stores.js';

function script({ message, results }) {
  if (message === 'Go.') return calls([call('quick'), call('slow')], { wait: 'any' });
  return message ? `Heard: ${message}` : `Got: ${results.map(({ text }) => text).join(', ')}`;
}

const refusal = (chat) => eventOf(chat, ({ status }) => status?.retry?.code === 'store_failed');

/** `place` returns the options for `open`, and the functions that make its store refuse and accept writes. */
function onAFullDisk(place) {
  async function twoToolsRunning() {
    const [model, { options, fill, free }] = await Promise.all([startModel(script), place()]);
    const [quick, slow] = [heldTool('quick'), heldTool('slow')];
    const open = () => openOn(model, { ...options, tools: [quick.tool, slow.tool] });
    const runtime = await open();
    const chat = await runtime.conversation('chat');
    await chat.send('Go.');
    await Promise.all([quick.started, slow.started, stateOf(chat, 'waiting')]);
    await fill();
    return { model, open, runtime, chat, quick, slow, free };
  }

  test('tools go on, and their results are stored by themselves once there is room', async () => {
    const { model, runtime, chat, quick, slow, free } = await twoToolsRunning();
    quick.finish('first');
    await refusal(chat);
    const { signal, progress } = await slow.started;
    for (let step = 1; step <= 1000; step += 1) progress(`step ${step}`);
    await expect(chat.send('Refused.')).rejects.toEqual(code('store_failed'));
    expect(await runtime.list()).toMatchObject([
      { status: { state: 'running', retry: { message: expect.stringContaining('free space') } } },
    ]);
    expect([signal.aborted, model.requests.length, resultsOf(await runtime.read('chat'))]).toEqual([false, 1, []]);

    await free();
    await model.request(({ results }) => results.some(({ text }) => text === 'first'));
    slow.finish('second');
    await chat.settled();
    const boxes = await chat.boxes();
    expect(resultsOf(boxes)).toMatchObject([{ text: 'first' }, { text: 'second' }]);
    expect(outline(boxes).join('\n')).toContain('step 1000');
    expect(outline(boxes)).not.toContain('User Message: Refused.');
    expect([quick.runs.length, slow.runs.length, chat.status().retry]).toEqual([1, 1, undefined]);
  });

  test('a refused command has no effect, and the same message can be sent again', async () => {
    const { chat, quick, slow, free } = await twoToolsRunning();
    await expect(chat.send('Again.', { key: 'k' })).rejects.toEqual(code('store_failed'));
    await expect(chat.stop()).rejects.toEqual(code('store_failed'));
    await free();
    expect(await chat.send('Again.', { key: 'k' })).toMatchObject({ duplicate: false });
    quick.finish('first');
    slow.finish('second');
    await chat.settled();
    const lines = outline(await chat.boxes()).filter((line) => /^(User|Tool Result)/.test(line));
    expect(lines).toEqual([
      'User Message: Go.',
      'User Message: Again.',
      'Tool Result: ok first',
      'Tool Result: ok second',
    ]);
  });

  test('closing does not wait for room, and what was not stored counts as after a crash', async () => {
    const { open, runtime, chat, quick, slow, free } = await twoToolsRunning();
    quick.finish('first');
    await refusal(chat);
    (await slow.started).signal.addEventListener('abort', () => slow.finish('aborted'));
    await runtime.close({ drainMs: 0 });
    await free();
    const next = await open();
    await (await next.conversation('chat')).settled();
    const unknown = { text: expect.stringContaining('outcome is unknown') };
    expect(resultsOf(await next.read('chat'))).toMatchObject([unknown, unknown]);
  });
}

describe.skipIf(spawnSync('prlimit', ['--version']).error)('SQLite', () => {
  const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${process.pid}`, `--fsize=${bytes}:`]);
  const free = () => void limitFiles('unlimited');
  function fill() {
    limitFiles(1);
    onTestFinished(free);
  }
  onAFullDisk(() => ({ options: {}, fill, free }));

  test('work that resumeAll could not take for lack of room is resumed once there is some', async () => {
    const model = await startModel([pause(new Promise(() => {})), 'Done.']);
    const first = await openOn(model);
    await (await first.conversation('chat')).send('Go.');
    await model.request(() => true);
    await first.close();
    const next = await openOn(model);
    fill();
    expect(await next.resumeAll()).toEqual([]);
    free();
    await expect.poll(async () => outline(await next.read('chat'))).toContain('Agent Response: Done.');
  });
});

describe.skipIf(noPostgres)('PostgreSQL', () => {
  const server = usePostgres();
  const REFUSE = ['conversations', 'commands'].map(
    (table) =>
      `CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON meanwhile.${table} FOR EACH ROW EXECUTE FUNCTION refuse()`,
  );
  onAFullDisk(async () => {
    const url = await server.database();
    const fill = () =>
      server.sql(
        url,
        `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'; ${REFUSE.join(';')}`,
      );
    return { options: { store: postgres(url) }, fill, free: () => server.sql(url, 'DROP FUNCTION refuse CASCADE') };
  });
});
