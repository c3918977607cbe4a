import { execFile } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { call, calls } from '../../src/testing/index.js';
import { MAIN, runCommand } from '../support/command.js';
import { heldTool, openOn, outline, resultsOf, startModel, stateOf } from '../support/harness.js';
import { collect, exportOf } from '../support/histories.js';
import { RED_DOT } from '../support/images.js';
import { takeOrders } from '../support/orders.js';
import { onEachStore } from '../support/places.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
import { noted, runScript, scriptWriter } from '../support/scripts.js';
import { temporaryFolder } from '../support/stores.js';

const DAMAGED = expect.objectContaining({ code: 'store_damaged', message: expect.stringMatching(/damaged.*export/) });
const LOST = 'Damaged Box: This box was lost to damage in the store.';

const script = ({ message }) => (message === 'Go.' ? calls([call('job')]) : 'Done.');
const typesOf = (boxes) => boxes.map(({ type }) => type);

/** The boxes of `good`, which each damaged conversation is a copy of. */
const WHOLE = ['User Message', 'User Attachment', 'Agent Response', 'Tool Call', 'Tool Result', 'Agent Response'];

/** For each kind of damage: its SQL, in which `REF` is the conversation, and the boxes that its export must replace. */
const KINDS = {
  record: ['UPDATE CHATS SET record = \'{"owed":fa\' WHERE ref = REF', []],
  'record-shape': ["UPDATE CHATS SET record = 'null' WHERE ref = REF", []],
  settings: ["UPDATE settings SET settings = '[]' WHERE ref = REF", []],
  'no-settings': ['DELETE FROM settings WHERE ref = REF', []],
  origin: ["UPDATE CHATS SET forked_from = '?' WHERE ref = REF", []],
  call: ["INSERT INTO calls VALUES (REF, 4, '{}')", []],
  inbox: ["INSERT INTO inbox (ref, box, arrived_at) VALUES (REF, '[1]', 0)", []],
  box: ["UPDATE boxes SET box = 'oops' WHERE ref = REF AND id = 1", [1]],
  'missing-call': ['DELETE FROM boxes WHERE ref = REF AND id = 4', [4, 5]],
  'missing-end': ['DELETE FROM boxes WHERE ref = REF AND id = 6', [6]],
  'changed-text': ["UPDATE boxes SET box = replace(box, 'Go.', 'No.') WHERE ref = REF", [1]],
  'changed-time': ['UPDATE boxes SET time_to = time_to + 1 WHERE ref = REF AND id = 6', [6]],
  'changed-record': ["UPDATE CHATS SET record = replace(record, 'false', 'true') WHERE ref = REF", []],
  'changed-title': ["UPDATE settings SET settings = replace(settings, 'Go.', 'No.') WHERE ref = REF", []],
  'changed-session': [`UPDATE CHATS SET session = '${'0'.repeat(24)}' WHERE ref = REF`, []],
  'fewer-boxes': ['UPDATE CHATS SET box_count = 2 WHERE ref = REF', []],
  'more-boxes': ['UPDATE CHATS SET box_count = 2000000000 WHERE ref = REF', []],
  'changed-result': ["UPDATE boxes SET box = replace(box, 'Status: ok', 'Status: oK') WHERE ref = REF", [5]],
};
/** These records are read only when they are needed, so their conversations open. */
const READ_LATER = {
  key: ["INSERT INTO message_keys VALUES (REF, 'k', 'oops')", []],
  exchange: ['UPDATE exchanges SET stopped = NOT stopped WHERE ref = REF', []],
  picture: ["UPDATE files SET contents = 'oops' WHERE ref = REF", [2]],
  'changed-picture': ["UPDATE files SET contents = replace(contents, 'iVBOR', 'iVBOX') WHERE ref = REF", [2]],
  'no-picture': ['DELETE FROM files WHERE ref = REF', [2]],
};

/** `place` gives the options for `open`, the command's flags, and a function that runs SQL on one conversation. */
function withDamagedRecords(place, moreKinds = {}) {
  const kinds = { ...KINDS, ...moreKinds };
  const all = Object.entries({ ...kinds, ...READ_LATER });

  async function setUp() {
    const model = await startModel(script);
    const { options, flags, damage } = await place(model);
    const job = heldTool('job');
    job.finish('built');
    const runtime = await openOn(model, { ...options, tools: [job.tool] });
    const good = await runtime.conversation('good');
    await good.ask('Go.', { attachments: [{ name: 'dot.png', mediaType: 'image/png', data: RED_DOT }] });
    expect(typesOf(await good.boxes())).toEqual(WHOLE);
    for (const [id, [sql]] of all) {
      await runtime.fork('good', id);
      await damage(id, sql);
    }
    return { runtime, good, run: (...args) => runCommand(model, [...args, ...flags]) };
  }

  test('a damaged conversation says so, exports what is whole and deletes, and the others go on', async () => {
    const { runtime, good } = await setUp();
    const listed = await runtime.list();
    expect(listed).toHaveLength(all.length + 1);
    expect(listed.find(({ id }) => id === 'record')).toMatchObject({ title: 'Go.', status: { stall: DAMAGED } });
    for (const id of Object.keys(kinds)) {
      const error = await runtime.conversation(id).catch((thrown) => thrown);
      expect(error, id).toEqual(DAMAGED);
      expect(error.message).toContain(JSON.stringify(id));
    }
    await expect((await runtime.conversation('key')).send('Hi.', { key: 'k' })).rejects.toEqual(DAMAGED);
    await expect(runtime.read('changed-picture')).rejects.toEqual(DAMAGED);
    expect(await runtime.resumeAll()).toEqual([]);

    for (const [id, [, replaced]] of all) {
      for (const full of [false, true]) {
        await runtime.import('copy', runtime.export(id, { full }));
        const expected = WHOLE.map((type, at) => (replaced.includes(at + 1) ? 'Damaged Box' : type));
        const copy = await runtime.read('copy');
        expect(typesOf(copy).slice(0, WHOLE.length), id).toEqual(expected);
        if (id === 'missing-call') expect(outline(copy).slice(3, 5)).toEqual([LOST, expect.stringContaining('built')]);
        if (id === 'box' && full) expect(await (await runtime.conversation('copy')).ask('Well?')).toBe('Done.');
        await runtime.delete('copy');
      }
      await runtime.delete(id);
    }
    expect(await runtime.list()).toMatchObject([{ id: 'good' }]);
    expect(await good.ask('Still there?')).toBe('Done.');
  });

  test('doctor names each damaged conversation, and the commands list, export and delete one', async () => {
    const { run } = await setUp();
    const [doctor, list, exported] = await Promise.all([run('doctor'), run('list'), run('export', 'box', '--no-full')]);
    expect(doctor.code).toBe(1);
    const named = [...doctor.stdout.matchAll(/^ {2}([\w-]+): /gm)].map(([, id]) => id);
    expect(named.toSorted()).toEqual(all.map(([id]) => id).toSorted());
    expect(list.stdout).toMatch(/^record +stalled \(store_damaged\)/m);
    expect(exported).toMatchObject({ code: 0, stderr: expect.stringContaining('box is damaged') });
    expect(exported.stdout.trim().split('\n')).toHaveLength(WHOLE.length);
    expect(await run('delete', 'record')).toMatchObject({ code: 0 });
  });
}

onEachStore((newPlace) => {
  test("doctor's commands, run as printed, mend a damaged child and keep its tree", async () => {
    const place = await newPlace(takeOrders);
    const options = {
      agents: [agent({ name: 'lead', tools: [subagent(agent({ name: 'helper', description: 'Helps.' }))] })],
    };
    const id = "-Ann's chat";
    const first = await place.open(options);
    await (await first.conversation(id, { context: { tenant: 'acme' } })).ask('Delegate Refund 1000', { key: 'k' });
    const [[child], history] = await Promise.all([first.list({ parent: id }), first.read(id)]);
    await first.close();
    await place.sql(`UPDATE boxes SET box = replace(box, '1000', '9000') WHERE box LIKE '%Message","Refund%'`);

    const flags = place.url ? ['--store', place.url] : ['--data', place.model.data];
    const { stdout } = await runCommand(place.model, ['doctor', ...flags]);
    expect(stdout).toContain(`${child.id}: box 1 `);
    const commands = stdout.match(/^ {2}meanwhile .*/gm);
    // As if the import was interrupted, and the user tried the whole line again before the import alone.
    const [whole, save, importAlone] = /(.*) && (meanwhile import .*)/.exec(commands.join('\n'));
    const lines = [save, `if ${whole}; then exit 1; fi`, importAlone];
    const shell = [`meanwhile() { "${process.execPath}" "${MAIN}" "$@"; }`, ...lines].join('\n');
    await promisify(execFile)('sh', ['-ec', shell], {
      cwd: temporaryFolder(),
      env: { ...process.env, URL: place.url },
    });

    expect(await runCommand(place.model, ['doctor', ...flags])).toMatchObject({ code: 0 });
    const runtime = await place.open(options);
    expect(await runtime.read(id)).toEqual(history);
    expect(await runtime.list({ parent: id, context: { tenant: 'acme' } })).toMatchObject([{ id: child.id }]);
    expect(outline(await runtime.read(child.id))).toEqual([LOST, 'Agent Response: Answer 1.']);
    const chat = await runtime.conversation(id);
    expect(await chat.send('Delegate Refund 1000', { key: 'k' })).toMatchObject({ duplicate: true });
    expect(await chat.ask('Hello.')).toBe('Answer 2.');
  });

  test('resumeAll goes past damaged conversations, and a damaged picture never reaches the model', async () => {
    const place = await newPlace(takeOrders);
    const [stuck, free] = [heldTool('job', { rerun: true }), heldTool('job', { rerun: true })];
    const first = await place.open({ tools: [stuck.tool] });
    const attachments = [{ name: 'dot.png', data: RED_DOT }];
    const ids = ['box', 'call', 'picture', 'whole'];
    for (const id of ids) await (await first.conversation(id)).send('Run job', id === 'picture' ? { attachments } : {});
    await expect.poll(() => stuck.runs).toHaveLength(ids.length);
    await first.close({ drainMs: 0 });
    const of = (id) => `ref = (SELECT ref FROM ${place.table} WHERE ${place.url ? 'name' : 'id'} = '${id}')`;
    await place.sql(`UPDATE boxes SET box = replace(box, 'Run', 'Ran') WHERE ${of('box')}`);
    await place.sql(`UPDATE calls SET call = replace(call, 'running', 'queued') WHERE ${of('call')}`);
    await place.sql("UPDATE files SET contents = replace(contents, 'iVBOR', 'iVBOX')");

    const runtime = await place.open({ tools: [free.tool] });
    const asked = place.model.requests.length;
    free.finish('built');
    expect((await runtime.resumeAll()).toSorted()).toEqual(['picture', 'whole']);
    await (await runtime.conversation('whole')).settled();
    await expect((await runtime.conversation('picture')).settled()).rejects.toEqual(DAMAGED);
    expect([free.runs.length, place.model.requests.length - asked]).toEqual([2, 1]);
  });

  test('a worker does not run a call that has changed in the queue', async (context) => {
    const place = await newPlace(takeOrders);
    if (!place.url) context.skip();
    const far = noted('far', undefined, { remote: true, rerun: true });
    const chat = await (await place.open({ tools: [far.tool] })).conversation('chat');
    await chat.send('Run far');
    await expect
      .poll(() => place.sql("UPDATE remote_calls SET call = replace(call, '{}', '[]') RETURNING ref"))
      .toHaveLength(1);
    const worker = await startWorker({ store: postgres(place.url), tools: [far.tool] });
    onTestFinished(() => worker.close());
    await chat.settled();
    expect([resultsOf(await chat.boxes()), far.runs]).toMatchObject([
      [{ text: expect.stringContaining('unknown') }],
      [],
    ]);
  });

  test("a script's calls stay hidden from the model when the box that starts it is lost", async () => {
    const place = await newPlace(scriptWriter);
    const runtime = await place.open({ tools: [noted('look', () => 'only for the script').tool] });
    await runScript(await runtime.conversation('chat'), 'await tools.look({}); return 1');
    await place.sql(`UPDATE boxes SET box = 'oops' WHERE box LIKE '%["Script Start"%'`);
    await runtime.import('copy', runtime.export('chat'));
    expect(JSON.stringify(await runtime.read('copy'))).toContain('only for the script');
    await (await runtime.conversation('copy')).ask('Well?');
    const read = JSON.stringify(place.model.requests.at(-1).boxes);
    expect([read.includes('lost to damage'), read.includes('only for the script')]).toEqual([true, false]);
  });
});

describe('SQLite', () => {
  function onFile(folder, work) {
    const db = new Database(join(folder, 'meanwhile.db'));
    try {
      return work(db);
    } finally {
      db.close();
    }
  }

  withDamagedRecords(({ data }) => ({
    options: {},
    flags: [],
    damage: (id, sql) =>
      onFile(data, (db) =>
        db.exec(sql.replace('CHATS', 'chats').replace('REF', `(SELECT ref FROM chats WHERE id = '${id}')`)),
      ),
  }));

  test('one changed byte of the file is found before the model can read it', async () => {
    const model = await startModel(takeOrders);
    const first = await openOn(model);
    await (await first.conversation('chat', { title: 'Order 7' })).ask('Refund 1000');
    await first.close();
    const file = join(model.data, 'meanwhile.db');
    const bytes = readFileSync(file);
    bytes.write('9', bytes.indexOf('Refund 1000') + 'Refund '.length);
    writeFileSync(file, bytes);
    const runtime = await openOn(model);
    for (const use of [() => runtime.conversation('chat'), () => runtime.read('chat'), () => runtime.fork('chat', 'b')])
      await expect(use()).rejects.toEqual(DAMAGED);
    expect((await collect(runtime.export('chat'))).join('')).not.toContain('Refund 9000');
    expect(await runCommand(model, ['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('chat: box 1 '),
    });
  });

  test('doctor ends, although a damaged index lists a conversation again and again', async () => {
    const model = await startModel([]);
    const runtime = await openOn(model);
    await runtime.conversation('chat');
    await runtime.close();
    const { pageno, pgsize } = onFile(model.data, (db) =>
      db.prepare("SELECT * FROM dbstat WHERE name = 'chats_by_time'").get(),
    );
    const file = join(model.data, 'meanwhile.db');
    const bytes = readFileSync(file);
    // The entry has the time of change, in six bytes, just before the ID.
    bytes[bytes.indexOf('chat', (pageno - 1) * pgsize) - 6] = 0;
    writeFileSync(file, bytes);
    expect(await runCommand(model, ['doctor'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('chats_by_time'),
    });
  });

  test('a row that has lost its conversation is found', async () => {
    const model = await startModel([]);
    await (await openOn(model)).import('chat', exportOf(2));
    const store = await SqliteStore.open(model.data);
    onTestFinished(() => store.close());
    await store.checkFile();
    onFile(model.data, (db) => db.exec('PRAGMA foreign_keys = OFF; UPDATE exchanges SET ref = 7'));
    await expect(store.checkFile()).rejects.toEqual(DAMAGED);
  });

  test('a file that is no database is called damaged, and is left as it is', async () => {
    const model = await startModel([]);
    mkdirSync(model.data, { recursive: true });
    writeFileSync(join(model.data, 'meanwhile.db'), 'x'.repeat(5000));
    await expect(openOn(model)).rejects.toEqual(DAMAGED);
    expect(statSync(join(model.data, 'meanwhile.db')).size).toBe(5000);
  });

  test('a page that is overwritten costs only its boxes, and is found by doctor and by backup', async () => {
    const model = await startModel([]);
    const first = await openOn(model);
    const box = (id) => ({
      id,
      type: 'User Message',
      contents: 'word '.repeat(40),
      hiddenType: '',
      hiddenContents: '',
    });
    await first.import('long', Array.from({ length: 300 }, (_, at) => JSON.stringify(box(at + 1))).join('\n'));
    await first.import('short', JSON.stringify(box(1)));
    await first.close();
    const { pageno, pgsize, ncell } = onFile(model.data, (db) =>
      db.prepare("SELECT * FROM dbstat WHERE name = 'boxes' AND pagetype = 'leaf' LIMIT 1 OFFSET 5").get(),
    );
    const file = openSync(join(model.data, 'meanwhile.db'), 'r+');
    writeSync(file, Buffer.alloc(pgsize, 0xff), 0, pgsize, (pageno - 1) * pgsize);
    closeSync(file);

    const runtime = await openOn(model);
    await expect(runtime.conversation('long')).rejects.toEqual(DAMAGED);
    const target = temporaryFolder();
    const [doctor, backup] = await Promise.all(
      [['doctor'], ['backup', join(target, 'copy.db')]].map((args) => runCommand(model, args)),
    );
    expect(doctor).toMatchObject({ code: 1, stdout: expect.stringMatching(/✗ Store: .* is damaged/) });
    expect(backup).toMatchObject({ code: 1, stderr: expect.stringContaining('[store_damaged]') });
    expect(readdirSync(target)).toEqual([]);

    expect(doctor.stdout).toMatch(/`meanwhile doctor --salvage FOLDER`.*\n {2}long: box \d+ is missing/);
    expect(await runCommand(model, ['doctor', '--salvage', target])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/copied to .*: 2\..*\n.*damaged parts: long\n$/),
    });
    const rescued = await openOn(model, { data: target });
    const lines = outline(await rescued.read('long'));
    expect([lines.length, lines.filter((line) => line === LOST).length]).toEqual([300, ncell]);
    expect(await rescued.read('short')).toEqual([box(1)]);
    expect(await runCommand(model, ['doctor', '--data', target])).toMatchObject({ code: 0 });
  });

  test('backup copies one moment of a store that is being written, and the copy is held until a retry', async () => {
    const model = await startModel(script);
    const job = heldTool('job');
    const runtime = await openOn(model, { tools: [job.tool] });
    const chat = await runtime.conversation('chat');
    await chat.send('Go.');
    const [{ progress }] = await Promise.all([job.started, stateOf(chat, 'waiting')]);
    const folder = temporaryFolder();
    const file = join(folder, 'meanwhile.db');
    const writing = setInterval(() => progress('step'), 5);
    const done = await runCommand(model, ['backup', file]).finally(() => clearInterval(writing));
    job.finish('built');
    expect([done.code, readdirSync(folder), statSync(file).mode & 0o777]).toEqual([0, ['meanwhile.db'], 0o600]);
    const again = await runCommand(model, ['backup', file]);
    expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining('[already_exists]') });

    const copy = await (await openOn(model, { data: folder, tools: [job.tool] })).conversation('chat');
    await expect(copy.settled()).rejects.toMatchObject({ code: 'restored' });
    await copy.retry();
    await copy.settled();
    expect(typesOf(await copy.boxes())).toContain('Tool Message');
    expect(resultsOf(await copy.boxes())).toMatchObject([{ text: expect.stringContaining('outcome is unknown') }]);
    expect(job.runs).toHaveLength(1);
  });
});

describe.skipIf(noPostgres)('PostgreSQL', () => {
  const server = usePostgres();
  withDamagedRecords(
    async () => {
      const url = await server.database();
      const refOf = (id) => `(SELECT ref FROM conversations WHERE name = '${id}')`;
      const damage = (id, sql) =>
        server.sql(
          url,
          `SET search_path = meanwhile; ${sql.replace('CHATS', 'conversations').replace('REF', refOf(id))}`,
        );
      return { options: { store: postgres(url) }, flags: ['--store', url], damage };
    },
    { command: ["INSERT INTO commands (ticket, ref, command) VALUES (gen_random_uuid(), REF, 'oops')", []] },
  );
});
