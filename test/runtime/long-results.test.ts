import { expect, test } from 'vitest';
import { readAttachment, readCallEnd } from '../../src/state/index.js';
import { call, calls } from '../../src/testing/index.js';
import { withDetails } from '../../src/tools/outcome.js';
import { longResult } from '../fixtures/messages.js';
import { eventOf, resultsOf } from '../support/harness.js';
import { onEachStore } from '../support/places.js';
import { restore } from '../support/released.js';
import {
  callMessage,
  callsThat,
  noted,
  returnedIn,
  reuseIn,
  runScript,
  scriptMessage,
  scriptWriter,
} from '../support/scripts.js';

// A pair of surrogates lies across each place at which the text is cut for the model.
const LONG = `${'a'.repeat(24_999)}😀\0 \ud800 needle ${'é'.repeat(300_000)}😀${'z'.repeat(24_999)}`;

onEachStore((newPlace) => {
  const longest = async ({ sql }) => Number((await sql('SELECT max(length(box)) AS most FROM boxes'))[0].most);

  test('a long result and a long file are stored apart, and every reader gets them whole', async () => {
    const place = await newPlace(scriptWriter);
    const dump = noted('dump', (_input, { attach }) => {
      attach({ name: 'log.txt', data: `file ${LONG}` });
      return LONG;
    });
    const runtime = await place.open({ tools: [dump.tool] });
    const chat = await runtime.conversation('chat');
    const live = eventOf(chat, ({ box }) => box?.type === 'Tool Result');
    const shown = await chat.ask(callMessage('dump'));

    const cut = LONG.length - 24_999 - 25_001;
    expect(shown).toMatch(new RegExp(`^a{24999}\\n\\(Cut: ${cut} characters\\..*\\)\\n😀z{24999}$`, 'u'));
    expect(await longest(place)).toBeLessThan(60_000);
    expect(resultsOf([(await live).box])).toMatchObject([{ text: LONG }]);
    const boxes = await chat.boxes();
    expect(resultsOf(boxes)).toMatchObject([{ text: LONG }]);
    expect(boxes.flatMap((box) => readAttachment(box)?.text ?? [])).toEqual([`file ${LONG}`]);

    await runtime.fork('chat', 'fork');
    await runtime.import('copy', runtime.export('chat'));
    for (const id of ['fork', 'copy']) expect(await (await runtime.conversation(id)).boxes()).toEqual(boxes);
    expect(await longest(place)).toBeLessThan(60_000);

    const [, box, offset] = /{"box":(\d+),"offset":(\d+)}/.exec(shown).map(Number);
    expect(await chat.ask(callMessage('read_history', { box, offset }))).toMatch(/^--- .*\n😀\0 � needle é{30000}/u);
    expect((await chat.ask(callMessage('read_history', { query: 'NEEDLE É', box }))).match(/^--- /gm)).toHaveLength(2);
  });

  test('a script gets long values whole on its first run, after a restart, and when it is reused', async () => {
    const place = await newPlace(scriptWriter);
    const read = noted('read', (_input, { attach }) => {
      attach({ name: 'log.txt', data: LONG });
      return { text: LONG };
    });
    const fail = noted('fail', () => {
      throw withDetails(new Error('No.'), { value: JSON.stringify({ output: LONG }) });
    });
    const tools = [read.tool, fail.tool, noted('ask', undefined, { approval: true }).tool];
    const code = `const [{ text }, { value }] = [await tools.read({}), await tools.fail({}).catch((error) => error)];
      const facts = { sizes: [text.length, value.output.length], same: text === value.output };
      await tools.ask(facts);`;
    const first = await place.open({ tools });
    await (await first.conversation('chat')).send(scriptMessage(`${code} throw 0`));
    const [asked] = await callsThat(await first.conversation('chat'), ({ approval }) => approval);
    await first.close();

    const chat = await (await place.open({ tools })).conversation('chat');
    await chat.decide(asked.callId, true);
    await chat.settled();
    const answer = await runScript(chat, `${code} return facts`, reuseIn((await chat.boxes()).at(-1).contents));
    expect(returnedIn(answer)).toEqual({ sizes: [LONG.length, LONG.length], same: true });
    expect(read.runs).toHaveLength(1);
    expect(await longest(place)).toBeLessThan(5000);
    const results = resultsOf(await chat.boxes()).filter(({ name }) => name === 'read' || name === 'fail');
    expect(results.map((result) => JSON.parse(readCallEnd(result).value ?? result.text))).toEqual([
      { text: LONG },
      { output: LONG },
      { text: LONG },
      { output: LONG },
    ]);
  });

  test('the long results of format 2 are moved apart, from history and from the inbox', async () => {
    const place = await newPlace(['Read.']);
    await restore(place, 2, '-long-results');
    expect(await place.sql('SELECT 1 FROM inbox WHERE length(box) > 200000')).toHaveLength(1);
    const runtime = await place.open();
    expect(await place.sql('SELECT 1 FROM files')).toHaveLength(2);
    const chat = await runtime.conversation('long');
    await chat.settled();
    expect(resultsOf(await chat.boxes()).map(({ text }) => text)).toEqual([longResult(1), longResult(2)]);
    expect(await longest(place)).toBeLessThan(200_000);
  });

  test('a long result whose text is gone is damage, and is never given out short', async () => {
    const place = await newPlace([calls([call('dump')]), 'Done.']);
    const chat = await (await place.open({ tools: [noted('dump', () => LONG).tool] })).conversation('chat');
    await chat.ask('Go.');
    await place.sql('DELETE FROM files');
    await expect(chat.boxes()).rejects.toMatchObject({ code: 'store_damaged' });
  });
});
