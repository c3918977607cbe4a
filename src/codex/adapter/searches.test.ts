import { describe, expect, test } from 'vitest';
import { adapterOn, drain, runTurn, THREAD } from '../../../test/support/adapter.js';
import { startModel } from '../../../test/support/harness.js';
import { codec } from '../../state/index.js';
import { call, rawCall, scriptedModel, search } from '../../testing/index.js';
import { Shim } from '../index.js';
import { Searches } from './searches.js';

const SEARCHING = { ...THREAD, webSearch: true };
const webRun = (commands) => rawCall('run', commands, { namespace: 'web' });
const textsOf = (events, wanted) => events.filter(({ type }) => type === wanted).map(({ text }) => text);

describe('on the real binary', () => {
  test.each([
    ['gpt-6.3-astra', 'web.run', 'Searched for: tides\nResult:\nHigh at noon.', [[], ['High at noon.']]],
    ['gpt-5.5', 'web_search', 'Searched for: tides', [[]]],
  ])('%s gains %s and nothing else, on that thread only', async (name, tool, text, found) => {
    const script = ({ tools, found }) =>
      tools.includes(tool) && found.length === 0 ? search('tides', { result: 'High at noon.' }) : 'Done.';
    const model = await startModel(script, { model: name });
    const adapter = adapterOn(model.codex);
    const thread = await adapter.startThread(SEARCHING);
    expect(thread.model).toBe(name);
    const events = await drain(await thread.startTurn('Go.'));
    expect(textsOf(events, 'search')).toEqual([text]);
    expect(events.map(({ type }) => type)).not.toContain('call');
    expect(events.at(-1).type).toBe('completed');
    expect(model.requests.map((request) => request.found)).toEqual(found);

    await runTurn(adapter);
    const [searching, plain] = [model.requests[0], model.requests.at(-1)];
    expect(plain.tools).toEqual(['call_ktool', 'message_user']);
    expect(searching.tools.toSorted()).toEqual([...plain.tools, tool]);
    expect(searching.instructions).toBe(plain.instructions);
    expect(searching.body.input).toHaveLength(plain.body.input.length);
  });

  test('every command is put in words, and a call that Codex cannot read is still a search', async () => {
    const commands = {
      search_query: [{ q: 'a' }, { q: 'b' }],
      image_query: [{ q: 'c' }],
      open: [{ ref_id: 'turn0search0' }],
      find: [{ ref_id: 'turn0search1', pattern: 'd' }],
      click: [{ ref_id: 'turn0search2', id: 1 }],
      response_length: 'short',
    };
    const model = await startModel([webRun(JSON.stringify(commands)), webRun('{bad'), 'Done.']);
    const events = await runTurn(adapterOn(model.codex), 'Go.', SEARCHING);
    const [all, bad] = textsOf(events, 'search');
    expect(all.split('\n')).toEqual([
      'Searched for: a',
      'Searched for: b',
      'Searched for pictures of: c',
      'Opened: turn0search0',
      'Looked in turn0search1 for: d',
      'Used click on: turn0search2',
      'Result:',
      'Nothing was found.',
    ]);
    expect(bad).toBe(`Used the web search.\nResult:\n${model.requests[2].found[0]}`);
    expect(events.map(({ type }) => type)).not.toContain('call');
  });

  test('without webSearch, web.run is an unknown tool, and the search step fails the script', async () => {
    const model = await scriptedModel([webRun('{"search_query":[{"q":"a"}]}'), search('a')]);
    const adapter = adapterOn(model.codex);
    const events = await runTurn(adapter);
    await adapter.close();
    await expect(model.close()).rejects.toThrow('webSearch: true');
    expect(events[0]).toMatchObject({ type: 'call', call: { name: 'web.run', rejection: expect.any(String) } });
    expect(textsOf(events, 'search')).toEqual([]);
  });
});

describe('the shim', () => {
  async function shimOn(script, launcher, options?) {
    const model = await startModel(script, options);
    const log = [];
    const shim = new Shim({
      adapter: adapterOn(model.codex),
      codec,
      instructions: 'Be brief.',
      webSearch: true,
      launcher: { launchStage() {}, continueStage: (text, after) => void log.push([after, text]), ...launcher },
    });
    const onEvent = (event) => event.type === 'search' && log.push(['search', event.text.split('\n').at(-1)]);
    return { log, infer: (signal?) => shim.infer([{ kind: 'header', id: 1 }], { onEvent, signal }) };
  }

  test('reports the words before a search, then the search, and only then the next request', async () => {
    const { log, infer } = await shimOn([['Looking.', search('a', { result: 'Found.' })], 'Done.'], {});
    expect((await infer()).items).toEqual([{ kind: 'text', text: 'Done.' }]);
    expect(log).toEqual([
      ['commentary', 'Looking.'],
      ['search', 'Found.'],
      ['response', ''],
    ]);
  });

  test('does not leave a wave waiting for a search, and reports one that the turn cuts short', async () => {
    const stop = new AbortController();
    const seen = [];
    async function launchStage(_text, values, wave) {
      seen.push(values.length, await wave.next, await wave.held);
      stop.abort(new Error('Stopped.'));
    }
    const { log, infer } = await shimOn([[call('build'), search('a')]], { launchStage });
    await expect(infer(stop.signal)).rejects.toThrow('Stopped.');
    expect(seen).toEqual([1, 'responseEnd', true]);
    expect(log).toEqual([['search', 'The turn ended before its result.']]);
  });
});

test.each([
  [{ action: { type: 'search', query: 'a', queries: ['a', 'b'] } }, 'Searched for: a\nSearched for: b'],
  [{ action: { type: 'open_page', url: 'page' }, status: 'failed' }, 'Opened: page\nIt failed.'],
  [{ action: { type: 'find_in_page', url: 'page', pattern: 'a' } }, 'Looked in page for: a'],
  [{ action: null }, 'Used the web search.'],
])('the hosted search %j is put in words', (item, text) => {
  expect(new Searches().read({ type: 'web_search_call', ...item })).toEqual([{ type: 'search', text }]);
});
