import { describe, expect, onTestFinished, test } from 'vitest';
import { agent, subagent } from '../../src/index.js';
import { postgres, startWorker } from '../../src/postgres.js';
import { inspect } from '../../src/runtime/transfer/inspect.js';
import { createHandler } from '../../src/server/index.js';
import { readAttachment, readCallEnd, readToolBox } from '../../src/state/index.js';
import { openStore } from '../../src/store/setting.js';
import { SqliteStore } from '../../src/store/sqlite/store.js';
import { standardTools } from '../../src/tools/index.js';
import { ASKS, ODD_TEXT, PNG, QUEUED, STOPPED_ASK } from '../fixtures/messages.js';
import { eventOf, heldTool, outline, resultsOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { expectWhole, notesOf, RELEASED_FORMATS, restore, sharedPlace, useTimeOf } from '../support/released.js';
import { ADD_A_FORMAT, schemaOf } from '../support/schemas.js';
import { TOKEN } from '../support/server.js';

const UNKNOWN = expect.stringContaining('outcome is unknown');
const PICTURE = `data:image/png;base64,${PNG}`;
const TOOLS = {
  once: {},
  again: { rerun: true },
  behind: {},
  late: {},
  deploy: { approval: true },
  job: {},
  overdue: {},
  remote_new: { remote: true },
  remote_done: { remote: true },
  remote_lost: { remote: true },
};

const script = ({ message, results }) =>
  message ? `Re: ${message}` : `Read: ${results.map(({ text }) => text.split('\n').at(-1)).join(', ')}`;

/** The texts of the results, in the order of their calls. */
const textsOf = (boxes) =>
  resultsOf(boxes)
    .toSorted((a, b) => a.callId.localeCompare(b.callId))
    .map(({ text }) => text);

onEachStore((newPlace, store, storeAt) => {
  describe.each(RELEASED_FORMATS)('format %i', (format) => {
    const notes = notesOf(format, store);
    const callsOf = (id) => notes.conversations[id].info.status.calls;
    // Format 1 has no agents, deferred calls, waits, saved values or full exports.
    const sinceFormat2 = test.runIf(format >= 2);
    const onPostgres = test.runIf(store === 'postgres');

    useTimeOf(notes);

    const runs = [];
    const tools = Object.entries(TOOLS).map(([name, options]) => {
      const run = (_input, context) => {
        runs.push([name, context]);
        return `${name} ran`;
      };
      return heldTool(name, { ...options, run }).tool;
    });
    tools.push(standardTools({ workspace: import.meta.dirname }).find(({ name }) => name === 'timer'));
    const lead = agent({ name: 'lead', tools: [subagent(agent({ name: 'helper', description: 'Helps.', tools }))] });
    const placeWith = (filled) =>
      sharedPlace(storeAt, { script, format: filled, options: () => ({ tools, agents: [lead] }) });
    // Tests that read come first. Each later one goes on with conversations of its own, or else uses the `second` copy.
    const [first, second, empty] = [placeWith(format), placeWith(format), placeWith(undefined)];

    /** A runtime whose tools all succeed at once. `ran` lists the runs from now on, as `[name, context]`. */
    async function setUp(placeOf = first) {
      const place = await placeOf();
      runs.length = 0;
      const finish = async (id) => {
        const chat = await place.runtime.conversation(id);
        await chat.settled();
        const boxes = await chat.boxes();
        const { history } = notes.conversations[id];
        expect(boxes.slice(0, history.length)).toMatchObject(history.map(({ box }) => box));
        expect(boxes.at(-1)).toMatchObject({ type: 'Agent Response', contents: expect.stringMatching(/^Re/) });
        return boxes;
      };
      return { ...place, ran: runs, names: () => runs.map(([name]) => name).sort(), finish };
    }

    test('opens whole, and again after that', async () => {
      const { runtime, open, model } = await setUp();
      await expectWhole(runtime, notes);
      await expectWhole(await open(), notes);
      expect(model.requests).toEqual([]);
    });

    test('every record passes its checksum, and the tables are those of a new store', async () => {
      const place = await setUp();
      const opened = await (place.url ? openStore(postgres(place.url)) : SqliteStore.open(place.model.data));
      onTestFinished(() => opened.close());
      const { conversations, damaged, storeDamage } = await inspect(opened);
      expect([conversations, damaged, storeDamage]).toEqual([Object.keys(notes.conversations).length, [], undefined]);
      const fresh = await setUp(empty);
      await fresh.runtime.create('first write');
      expect(await schemaOf(place), ADD_A_FORMAT).toEqual(await schemaOf(fresh));
    });

    test.runIf(format < 3)('what it used before there was a ledger is on no bill', async () => {
      const { runtime } = await setUp();
      expect((await runtime.describe('answered')).status.usage.inputTokens).toBeGreaterThan(0);
      expect((await runtime.usage()).inputTokens).toBe(0);
    });

    test('its conversations are found by their words, state, agent, context and parent', async () => {
      const { runtime } = await setUp();
      const found = async (filter) => (await runtime.list(filter)).map(({ id }) => id).sort();
      expect(await found({ query: 'count look', agent: 'default' })).toEqual(['answered']);
      expect(await found({ state: 'stalled', agent: 'default' })).toEqual(['stalled']);
      expect(await found({ state: 'needsApproval' })).toContain('approval');
      if (format < 2) return;
      expect(await found({ agent: 'lead', state: 'needsApproval' })).toEqual(['parent-asked']);
      expect(await found({ agent: 'default', context: { tenant: 'acme' } })).toEqual(['answered', 'fork']);
      expect(await found({ parent: 'parent' })).toEqual([callsOf('parent')[0].deferred.child]);
    });

    test.runIf(format === 2)('words that were stored with their accents are found with them and without', async () => {
      const place = await newPlace(script);
      await restore(place, format);
      if (store === 'postgres') await place.sql("INSERT INTO terms VALUES (1, 'café', false), (1, 'cafè', false)");
      else {
        await place.sql("INSERT INTO terms VALUES (1, 'café', 0, 999), (1, 'cafè', 0, 999)");
        await place.sql("INSERT INTO term_index (rowid, terms) VALUES (1 << 32 | 999, 'café cafè')");
      }
      const runtime = await place.open();
      for (const query of ['cafe', 'café']) expect(await runtime.list({ query })).toHaveLength(1);
    });

    test('calls that the model made singly, and not in a list, are replayed as they were stored', async () => {
      const { runtime, requests } = await setUp(second);
      const callsIn = (boxes) => boxes.filter(({ type }) => type === 'Tool Call');
      const stored = callsIn(await runtime.read('approval')).map(readToolBox);
      await (await runtime.conversation('approval')).ask('More.', { wait: 'reply' });
      expect(stored).not.toEqual([]);
      expect(callsIn(requests()[0].boxes).map(({ contents }) => contents)).toEqual(
        stored.map((call) => `${call.name}\n${call.arguments}`),
      );
    });

    test('a running call ends as unknown, and a rerun call runs again as the same call', async () => {
      const { finish, ran, names } = await setUp();
      // Format 1 does not record that a call still waits for a slot, so that call may have run.
      expect(textsOf(await finish('running'))).toEqual([UNKNOWN, 'again ran', format < 2 ? UNKNOWN : 'behind ran']);
      expect(names()).toEqual(format < 2 ? ['again'] : ['again', 'behind']);
      const { name, ...given } = notes.given.running.find((call) => call.name === 'again');
      expect(new Map(ran).get(name)).toMatchObject({ ...given, ...(format >= 2 && { saved: { page: 3 } }) });
    });

    test('a call that awaits approval runs only once it is approved', async () => {
      const { runtime, finish, names } = await setUp();
      const chat = await runtime.conversation('approval');
      const [{ callId, approval }] = callsOf('approval');
      expect(await eventOf(chat, ({ type }) => type === 'approval')).toMatchObject({ callId, ...approval });
      expect(names()).toEqual([]);
      expect(await chat.decide(callId, true)).toBe(true);
      expect(textsOf(await finish('approval'))).toEqual(['deploy ran']);
    });

    test('the inbox reaches the model in order, with its result, its key and its picture', async () => {
      const { runtime, requests, finish, names } = await setUp();
      expect(await (await runtime.conversation('queued')).send(...QUEUED[1])).toMatchObject({ duplicate: true });
      const boxes = await finish('queued');
      const order = /Hold\.|late ran|Queued \w+/g;
      expect(outline(boxes).join().match(order).slice(0, 4)).toEqual(['Hold.', 'late ran', 'Queued one', 'Queued two']);
      expect(outline(boxes).filter((line) => line.startsWith('User Message: Queued'))).toHaveLength(2);
      expect(requests().at(-1).text.match(order)).toEqual(['Hold.', 'late ran', 'Queued one', 'Queued two']);
      expect(requests().at(-1).images).toEqual([PICTURE]);
      expect(names()).toEqual([]);
    });

    test('a keyed message in the inbox gets its answer when it is asked again', async () => {
      const { runtime } = await setUp(second);
      expect(await (await runtime.conversation('queued')).ask(...QUEUED[1])).toBe('Re: Queued two.');
    });

    test('a stall holds until it is retried', async () => {
      const { runtime, requests, finish } = await setUp();
      const chat = await runtime.conversation('stalled');
      await expect(chat.settled()).rejects.toMatchObject({ code: 'usage_limit' });
      expect(requests()).toEqual([]);
      await chat.retry();
      expect(outline(await finish('stalled'))).toEqual(['User Message: Fail.', 'Agent Response: Re: Fail.']);
    });

    test('a turn that waits for its retry is made', async () => {
      const { runtime, finish } = await setUp();
      await (await runtime.conversation('retrying')).retry();
      expect(outline(await finish('retrying'))).toEqual(['User Message: Flake.', 'Agent Response: Re: Flake.']);
    });

    test('a timer that is due rings, and a distant one keeps its time', async () => {
      const { runtime } = await setUp();
      const chat = await runtime.conversation('timers');
      const isLeft = ({ status }) =>
        status?.state === 'waiting' && status.calls.length === 1 && status.calls[0].deferred;
      const [left] = (await eventOf(chat, isLeft)).status.calls;
      // A timer defers for the time that is left, so its deadline is late by however long that step takes.
      expect(new Date(left.deferred.dueAt).toISOString()).toMatch(/^2999-01-01T00:00:0/);
      await chat.cancel(left.callId);
      await chat.settled();
      expect(textsOf(await chat.boxes())).toEqual([expect.stringMatching(/Soon\.$/), expect.stringMatching(/cancel/i)]);
    });

    sinceFormat2('a deferred call is resolved with the token that it was given, and with no other', async () => {
      const { runtime, finish, names } = await setUp();
      const handler = createHandler(runtime, { token: TOKEN });
      const report = ({ token }) =>
        handler(
          new Request('http://localhost/v1/conversations/deferred/calls/1/result', {
            method: 'POST',
            headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' },
            body: JSON.stringify({ result: 'passed' }),
          }),
        );
      expect((await report(notes.given.all[0])).status).toBe(401);
      expect(await (await report(notes.given.deferred[0])).json()).toEqual({ resolved: true });
      expect(textsOf(await finish('deferred'))).toEqual(['passed']);
      expect(names()).toEqual([]);
    });

    sinceFormat2('an earlier token alone finds its call', async () => {
      const { runtime, finish } = await setUp(second);
      expect(await runtime.resolve(notes.given.deferred[0].token, { result: 'passed' })).toBe(true);
      expect(textsOf(await finish('deferred'))).toEqual(['passed']);
    });

    sinceFormat2('a deferred call past its deadline gets the result that was stored for that', async () => {
      const { finish } = await setUp();
      expect(textsOf(await finish('overdue'))).toEqual(['nobody came']);
    });

    sinceFormat2('a parked wait for all still waits for all', async () => {
      const { runtime, requests, finish } = await setUp();
      const chat = await runtime.conversation('all');
      const [first, second] = callsOf('all');
      await chat.resolve(first.callId, { result: 'one' });
      expect((await runtime.describe('all')).status).toMatchObject({ state: 'waiting', calls: [second] });
      await chat.resolve(second.callId, { result: 'two' });
      expect(textsOf(await finish('all'))).toEqual(['quick ran', 'one', 'two']);
      expect(requests()).toHaveLength(1);
    });

    sinceFormat2('a sub-agent at work goes on, and answers its parent', async () => {
      const { finish, ran } = await setUp();
      const { child } = callsOf('parent')[0].deferred;
      const results = resultsOf(await finish('parent'));
      expect(results).toMatchObject([{ status: 'ok', text: `Conversation: ${child}\nRead: again ran` }]);
      expect(readCallEnd(results[0])).toMatchObject({ child });
      const [{ name, ...given }] = notes.given[child];
      expect(ran).toMatchObject([[name, { ...given, saved: { page: 3 }, context: { tenant: 'acme' } }]]);
    });

    sinceFormat2("a child's call that awaits approval is decided through its parent", async () => {
      const { runtime, finish, names } = await setUp();
      const chat = await runtime.conversation('parent-asked');
      expect(await chat.decide(callsOf('parent-asked')[1].callId, true)).toBe(true);
      expect(textsOf(await finish('parent-asked'))).toEqual([expect.stringMatching(/Read: deploy ran$/)]);
      expect(names()).toEqual(['deploy']);
    });

    test.runIf('posted' in notes.conversations)('posted commands are collected, once each', async () => {
      const { runtime, finish } = await setUp();
      const chat = await runtime.conversation('posted');
      expect(await chat.send('Posted with a key.', { key: 'posted' })).toMatchObject({ duplicate: true });
      const sent = (await finish('posted')).filter(({ type }) => type === 'User Message');
      expect(sent.map(({ contents }) => contents)).toEqual(['Hello.', 'Posted with a key.', 'Posted.']);
      expect(await chat.ask('Posted with a key.', { key: 'posted' })).toMatch(/^Re: Posted/);
      if (store === 'postgres') expect(textsOf(await finish('posted-decision'))).toEqual(['deploy ran']);
    });

    onPostgres(
      'a remote call runs if it had not started, keeps a posted result, and is unknown if its worker died',
      async () => {
        const { url, finish, names } = await setUp();
        const worker = await startWorker({ store: postgres(url), tools: tools.filter(({ remote }) => remote) });
        onTestFinished(() => worker.close());
        expect(textsOf(await finish('remote_new'))).toEqual(['remote_new ran']);
        expect(textsOf(await finish('remote_done'))).toEqual(['built']);
        expect(textsOf(await finish('remote_lost'))).toEqual([UNKNOWN]);
        expect(names()).toEqual(['remote_new']);
      },
    );

    test('resumeAll alone finds the work that needs nobody', async () => {
      const { runtime } = await setUp(second);
      await runtime.resumeAll();
      const ids = ['running', 'overdue', 'parent', 'posted', 'posted-decision', 'remote_done'];
      for (const id of ids.filter((each) => each in notes.conversations)) {
        await expect.poll(async () => (await runtime.describe(id)).status.state, { message: id }).toBe('quiet');
      }
    });

    test.each(format < 2 ? ['plain'] : ['plain', 'full'])('its %s exports are imported whole', async (form) => {
      const { runtime } = await setUp(empty);
      for (const [name, { info, history, exports }] of Object.entries(notes.conversations)) {
        // From format 3 on, a full export holds its children.
        if (form === 'full' && format >= 3 && info.parent) continue;
        const id = `${form} ${name}`;
        const imported = await runtime.import(id, exports[form]);
        const boxes = await runtime.read(id);
        expect(boxes.slice(0, history.length)).toMatchObject(history.map(({ box }) => box));
        // An export of format 1 leaves out the inbox.
        const queued = format < 2 ? [] : info.status.queued;
        expect(boxes.map(({ contents }) => contents)).toEqual(expect.arrayContaining(queued));
        expect(imported.status).toMatchObject({ state: 'quiet', calls: [] });
        if (form === 'plain') continue;
        const { status, incarnation: ____, parent: _, boxCount: __, updatedAt: ___, ...kept } = info;
        expect(imported).toMatchObject({ ...kept, status: { usage: status.usage } });
        expect((await runtime.history(id)).slice(0, history.length)).toMatchObject(
          history.map(({ time }) => ({ time })),
        );
      }
      for (const [id, { info, history }] of form === 'full' && format >= 3 ? Object.entries(notes.conversations) : [])
        if (info.parent) expect((await runtime.history(id)).slice(0, history.length)).toEqual(history);
      const files = (await runtime.read(`${form} answered`)).flatMap((box) => readAttachment(box)?.name ?? []);
      expect(files).toEqual(['dot.png', 'table.csv']);
      expect(await (await runtime.conversation(`${form} running`, { create: false })).ask('More.')).toBe('Re: More.');
    });

    describe.each(format < 2 ? ['the store'] : ['the store', 'a full export'])('a key in %s', (source) => {
      async function setUpWith(id) {
        const { runtime, requests } = await setUp(source === 'the store' ? first : empty);
        if (source !== 'the store') await runtime.import(id, notes.conversations[id].exports.full);
        const chat = await runtime.conversation(id);
        const expectNothingNew = async () => {
          await chat.settled();
          expect(await chat.boxes()).toHaveLength(notes.conversations[id].history.length);
          expect(requests()).toEqual([]);
        };
        return { chat, expectNothingNew };
      }

      test('makes a repeated send a duplicate, and another message a conflict', async () => {
        const { chat, expectNothingNew } = await setUpWith('odd é漢');
        expect(await chat.send(ODD_TEXT, { key: 'odd' })).toMatchObject({ duplicate: true });
        await expect(chat.send('Other.', { key: 'odd' })).rejects.toMatchObject({ code: 'key_conflict' });
        await expectNothingNew();
      });

      test('gives a repeated ask its own earlier answer', async () => {
        const { chat, expectNothingNew } = await setUpWith('answered');
        const answers = {};
        for (const [text, options] of ASKS) answers[options.key] = await chat.ask(text, options);
        // Format 1 records neither the place nor the order of keys, so two with one text cannot be told apart.
        const either = expect.toBeOneOf([notes.answers.first, notes.answers.second]);
        expect(answers).toEqual({ ...notes.answers, ...(format < 2 && { first: either, second: either }) });
        await expectNothingNew();
      });

      test.each(Object.keys(STOPPED_ASK))('keeps a repeated ask stopped: %s', async (id) => {
        const { chat, expectNothingNew } = await setUpWith(id);
        const outcome = await chat.ask(...STOPPED_ASK[id]).catch(({ code }) => code);
        // A full export of version 1 has no record of a stop, so words that were finished before it may be the answer.
        const isRecorded = source === 'the store' || id === 'stopped-in-call';
        expect(outcome).toBeOneOf(isRecorded ? ['stopped'] : ['stopped', 'One moment.']);
        await expectNothingNew();
      });
    });

    test('finished conversations go on, with their files, their calls, a checkpoint and a fork', async () => {
      const { runtime, requests } = await setUp();
      for (const id of ['answered', 'checkpoint', 'fork']) {
        expect(await (await runtime.conversation(id)).ask('More.')).toBe('Re: More.');
      }
      const [answered, checkpoint, fork] = requests();
      expect(answered).toMatchObject({ images: [PICTURE], ...(format >= 2 && { model: 'gpt-5.5' }) });
      expect(answered.text).toMatch(/a,b\n1,2.*quick ran/s);
      expect(checkpoint.boxes[0].contents).toMatch(/^Summary of boxes 1 to \d+:\nThe user counted\.$/);
      expect(fork.boxes.map(({ contents }) => contents)).toEqual([
        'Count.',
        'Answer 1.',
        'Count.',
        'Answer 2.',
        'More.',
      ]);
    });
  });
});
