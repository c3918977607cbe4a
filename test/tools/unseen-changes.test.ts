import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { call, calls, pause } from '../../src/testing/index.js';
import { standardTools } from '../../src/tools/index.js';
import { readOld, withEntry, writeEntry } from '../../src/tools/standard/disk.js';
import { deferred, eventOf, openOn, resultsOf, startModel } from '../support/harness.js';
import { failure, inWorkspace } from '../support/tools.js';

async function withFile(contents) {
  const { use, workspace } = await inWorkspace();
  const file = join(workspace, 'a');
  await writeFile(file, contents);
  return {
    workspace,
    file,
    use,
    read: (range = {}) => use('read_file', { path: 'a', ...range }),
    write: (content = 'new') => use('write_file', { path: 'a', content }),
  };
}

const OK = { status: 'ok' };

test('a file is replaced only as it was last read or written', async () => {
  const { file, read, write } = await withFile('first');
  expect(await write()).toEqual(failure(/have not read it/));
  await read();
  await writeFile(file, 'saved');
  expect(await write()).toEqual(failure(/changed since you read it/));
  expect(await readFile(file, 'utf8')).toBe('saved');
  await read();
  await writeFile(file, 'saved');
  for (let count = 0; count < 9; count += 1) expect(await write(`${count}`)).toMatchObject(OK);
  // The user takes those writes back.
  await writeFile(file, 'saved');
  expect(await write()).toEqual(failure(/changed since you read it/));
  await writeFile(file, '\0');
  expect(await write()).toEqual(failure(/delete it first/));
});

test('a file with a line that read_file cuts is not replaced, and the model is not told to read on', async () => {
  const { read, write } = await withFile('x'.repeat(50_000));
  await read();
  expect(await write()).toEqual(failure(/too long for read_file, so edit a part/));
});

test('a read of a part, an edit, or a read in the same list does not stand for reading the file', async () => {
  const { file, use, read, write } = await withFile('1\n2\n3\n');
  const edit = (old_text) => use('edit_file', { path: 'a', old_text, new_text: 'x' });
  await read({ limit: 1 });
  await read({ offset: 3 });
  expect(await write()).toEqual(failure(/not read it from line 2 on/));
  await read({ offset: 2 });
  await edit('1');
  expect(await write('1\n')).toMatchObject(OK);

  await writeFile(file, '1\nsaved\n');
  await edit('1');
  expect(await write()).toEqual(failure(/not read it from line 1 on/));
  expect((await Promise.all([read(), write()]))[1]).toEqual(failure(/before you had read/));
  expect(await readFile(file, 'utf8')).toBe('x\nsaved\n');
  expect(await write()).toMatchObject(OK);
});

test('a save that comes while the new text is being written is kept', async () => {
  const { workspace, file } = await withFile('old');
  const old = await readOld(workspace, ['a']);
  await writeFile(file, 'saved');
  for (const replaced of [old, undefined]) {
    const writing = withEntry(workspace, ['a'], { create: false }, (entry) => writeEntry(entry, 'new', replaced));
    await expect(writing).rejects.toThrow(/else changed it/);
  }
  expect(await readFile(file, 'utf8')).toBe('saved');
});

/** A model that makes the calls which each message gives as JSON. */
async function inConversation(options = {}, wait = 'all') {
  const model = await startModel(({ message }) =>
    message
      ? calls(
          JSON.parse(message).map((each) => call(...each)),
          { wait },
        )
      : 'Done.',
  );
  const { workspace } = await inWorkspace();
  const start = () => openOn(model, { tools: standardTools({ workspace, codex: model.codex, ...options }) });
  const last = async (chat) => resultsOf(await chat.boxes()).at(-1);
  const run = async (chat, ...list) => (await chat.ask(JSON.stringify(list))) && last(chat);
  return { start, run, last, file: join(workspace, 'a') };
}

const READ = ['read_file', { path: 'a' }];
const WRITE = ['write_file', { path: 'a', content: 'new' }];

test('what a conversation has read outlasts a restart, and counts for no other', async () => {
  const { start, run, file } = await inConversation();
  await writeFile(file, 'old');
  const first = await start();
  for (const id of ['kept', 'stale', 'reused']) await run(await first.conversation(id), READ);
  await first.close();

  const runtime = await start();
  await runtime.delete('reused');
  await runtime.fork('kept', 'copy');
  for (const id of ['other', 'reused', 'copy']) {
    expect(await run(await runtime.conversation(id), WRITE)).toMatchObject(failure(/have not read it/));
  }
  expect(await run(await runtime.conversation('kept'), WRITE)).toMatchObject(OK);
  const stale = await runtime.conversation('stale');
  expect(await run(stale, ['write_file', { path: 'a', content: 'x' }])).toMatchObject(failure(/changed since/));
  const code = `for (let n = 0; n < 20; n++) await tools.write_file({ path: 'a', content: await tools.read_file({ path: 'a' }) + '.' })`;
  expect(await run(stale, ['script', { code }])).toMatchObject(OK);
  expect(await readFile(file, 'utf8')).toBe(`new${'.'.repeat(20)}`);
});

test('what only a script has read does not let the model replace the file', async () => {
  const { start, run, file } = await inConversation();
  await writeFile(file, 'old');
  const chat = await (await start()).conversation('chat');
  await run(chat, READ);
  await writeFile(file, 'saved');
  await run(chat, ['script', { code: "return (await tools.read_file({ path: 'a' })).length" }]);
  expect(await run(chat, WRITE)).toMatchObject(failure(/Only a script has seen/));
  expect(await readFile(file, 'utf8')).toBe('saved');
  await run(chat, READ);
  expect(await run(chat, WRITE)).toMatchObject(OK);
});

test('a read that ends while the model still writes the same response does not let it replace the file', async () => {
  const { workspace } = await inWorkspace();
  const file = join(workspace, 'a');
  await writeFile(file, 'saved');
  const edited = deferred();
  const edit = call('edit_file', { path: 'a', old_text: 's', new_text: 'S' });
  const model = await startModel([[call(...READ), edit, pause(edited.promise), calls([call(...WRITE)])], 'Done.']);
  const runtime = await openOn(model, { tools: standardTools({ workspace, codex: model.codex }) });
  const chat = await runtime.conversation('chat');
  await chat.send('Go.');
  await expect.poll(() => readFile(file, 'utf8'), { timeout: 10_000 }).toBe('Saved');
  edited.resolve();
  await chat.settled();
  expect(resultsOf(await chat.boxes()).at(-1)).toMatchObject(failure(/before you had read/));
  expect(await readFile(file, 'utf8')).toBe('Saved');
});

test('an approval does not cover a file that was made or changed after its preview', async () => {
  const { start, last, file } = await inConversation({ approveChanges: true });
  const chat = await (await start()).conversation('chat');
  const approved = async (made, meanwhile) => {
    const asked = eventOf(chat, ({ type }) => type === 'approval');
    await chat.send(JSON.stringify([made]));
    const { callId } = await asked;
    await meanwhile();
    await chat.decide(callId, true);
    await chat.settled();
    return last(chat);
  };
  const save = () => writeFile(file, 'mine');
  const patch = (text) => ['apply_patch', { patch: `*** Begin Patch\n${text}\n*** End Patch` }];
  expect(await approved(WRITE, save)).toMatchObject(failure(/have not read it/));
  expect(await approved(patch('*** Delete File: a'), save)).toMatchObject(failure(/shown for approval/));
  await rm(file);
  const saveAndRead = async () => {
    await save();
    await chat.send(JSON.stringify([READ]));
    await expect.poll(async () => (await last(chat)).text).toBe('mine');
  };
  expect(await approved(WRITE, saveAndRead)).toMatchObject(failure(/before you had read/));
  expect(await readFile(file, 'utf8')).toBe('mine');
  expect(await approved(WRITE, () => {})).toMatchObject(OK);

  const sed = { command: 'sed -i.old s/new/edited/ a' };
  await chat.ask(JSON.stringify([['shell', sed]]));
  expect(await last(chat)).toMatchObject(failure(/read-only unless you set write.*Only if that is not enough/));
  expect(await readFile(file, 'utf8')).toBe('new');
  expect(await approved(['shell', { ...sed, write: true }], () => {})).toMatchObject(OK);
  expect(await readFile(file, 'utf8')).toBe('edited');
});
