import { closeSync, mkdirSync, openSync, readdirSync, statSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { postgres } from '../../src/postgres.js';
import { call, calls } from '../../src/testing/index.js';
import { runCommand } from '../support/command.js';
import { heldTool, openOn, outline, resultsOf, startModel, stateOf } from '../support/harness.js';
import { RED_DOT } from '../support/images.js';
import { noPostgres, usePostgres } from '../support/postgres.js';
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
  'changed-result': ["UPDATE boxes SET box = replace(box, 'Status: ok', 'Status: oK') WHERE ref = REF", [5]],
};
/** A picture is read only when it is needed, so these conversations open. */
const PICTURES = {
  picture: ["UPDATE files SET contents = 'oops' WHERE ref = REF", [2]],
  'changed-picture': ["UPDATE files SET contents = replace(contents, 'iVBOR', 'iVBOX') WHERE ref = REF", [2]],
  'no-picture': ['DELETE FROM files WHERE ref = REF', [2]],
};

/** `place` gives the options for `open`, the command's flags, and a function that runs SQL on one conversation. */
function withDamagedRecords(place, moreKinds = {}) {
  const kinds = { ...KINDS, ...moreKinds };
  const all = Object.entries({ ...kinds, ...PICTURES });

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
    for (const id of Object.keys(kinds)) await expect(runtime.conversation(id), id).rejects.toEqual(DAMAGED);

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
    const [doctor, list, exported] = await Promise.all([run('doctor'), run('list'), run('export', 'box')]);
    expect(doctor.code).toBe(1);
    const named = /✗ Store: .* damaged: (.*?)\. For each/.exec(doctor.stdout)?.[1].split(' ');
    expect(named.toSorted()).toEqual(all.map(([id]) => id).toSorted());
    expect(list.stdout).toMatch(/^record +stalled \(store_damaged\)/m);
    expect(exported).toMatchObject({ code: 0, stderr: expect.stringContaining('box is damaged') });
    expect(exported.stdout.trim().split('\n')).toHaveLength(WHOLE.length);
    expect(await run('delete', 'record')).toMatchObject({ code: 0 });
  });
}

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
    await first.close();
    const { pageno, pgsize, ncell } = onFile(model.data, (db) =>
      db.prepare("SELECT * FROM dbstat WHERE name = 'boxes' AND pagetype = 'leaf' LIMIT 1 OFFSET 5").get(),
    );
    const file = openSync(join(model.data, 'meanwhile.db'), 'r+');
    writeSync(file, Buffer.alloc(pgsize, 0xff), 0, pgsize, (pageno - 1) * pgsize);
    closeSync(file);

    const runtime = await openOn(model);
    await expect(runtime.conversation('long')).rejects.toEqual(DAMAGED);
    const rescue = await openOn(model, { data: temporaryFolder() });
    await rescue.import('long', runtime.export('long', { full: true }));
    const lines = outline(await rescue.read('long'));
    expect([lines.length, lines.filter((line) => line === LOST).length]).toEqual([300, ncell]);

    const target = temporaryFolder();
    const [doctor, backup] = await Promise.all(
      [['doctor'], ['backup', join(target, 'copy.db')]].map((args) => runCommand(model, args)),
    );
    expect(doctor).toMatchObject({ code: 1, stdout: expect.stringMatching(/✗ Store: .* is damaged/) });
    expect(backup).toMatchObject({ code: 1, stderr: expect.stringContaining('[store_damaged]') });
    expect(readdirSync(target)).toEqual([]);
  });

  test('backup copies one moment of a store that is being written, and the copy goes on as after a crash', async () => {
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
