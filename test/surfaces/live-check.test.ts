import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { TASKS } from '../../src/cli/commands/live/tasks.js';
import { MOST_REQUESTS, Trial } from '../../src/cli/commands/live/trial.js';
import { Adapter } from '../../src/codex/index.js';
import {
  call,
  calls,
  fail,
  messageUser,
  pause,
  type ScriptedModel,
  script,
  scriptedModel,
} from '../../src/testing/index.js';
import { runCommand, startCommand } from '../support/command.js';
import { deferred, startModel } from '../support/harness.js';

const JOBS = ['make_backup', 'render_report', 'build_release', 'upload_archive', 'pay_invoice', 'draw_code'];
const SENSORS = ['north', 'south', 'west'].map((sensor) => call('read_sensor', { sensor }));

const jobOf = ({ instructions }) => call(JOBS.find((name) => instructions.includes(name)));
const codesIn = (text) => text.match(/\bK[\dA-F]{8}\b/g)?.join(' and ') ?? 'No code yet.';
const countOf = ({ boxes }, kind) => boxes.filter(({ type }) => type === kind).length;
const isFirst = (request) => countOf(request, 'Tool Call') === 0;
const isAside = (request) => request.message && !isFirst(request);
const hasNote = ({ results }) => results[0]?.name === 'read_note';
const hasError = ({ results }) => results.some(({ status }) => status === 'error');

const LARGEST = `let best = { usd: 0 }, cursor;
do {
  const order = await tools.read_order({ cursor });
  if (order.usd > best.usd) best = order;
  cursor = order.next;
} while (cursor);
return best.code;`;
const scriptIn = ({ boxes }) => boxes[0].contents.split('\n\n')[1];
const mendedIn = (request) => scriptIn(request).replace('usd }))', 'usd: Number(usd) }))');
const drawer = (colour) => call('open_drawer', { colour });

function opening(request) {
  const { message } = request;
  if (message.includes('largest')) return script(LARGEST);
  if (message.includes('script')) return script(scriptIn(request));
  if (message.includes('drawer')) return calls([call('read_note')]);
  return calls(message.includes('sensors') ? SENSORS : [jobOf(request)]);
}

/** Keeps to the protocol, with one native call in a response, and knows only what is in the request. */
function good(request) {
  if (isFirst(request)) return opening(request);
  if (hasNote(request)) return calls([drawer('green')]);
  if (!hasError(request)) return codesIn(request.text);
  const [{ name, callId, text }] = request.results;
  if (name === 'script') return script(mendedIn(request), { reuse: Number(callId) });
  const unknown = text.includes('unknown');
  return calls([unknown ? call('list_payments') : call('record_outcome', { succeeded: false })]);
}

/** The good model, but for one habit. */
const except = (when, habit) => (request) => (when(request) ? habit(request) : good(request));
const again = (request) => calls([jobOf(request)]);
const poll = () => calls([call('check_calls')]);

describe('doctor --live', () => {
  /** Starts it with a temporary folder of its own, to show what it leaves there. */
  async function startLive(model, flags = []) {
    const temporary = join(model.data, '..', 'tmp');
    await mkdir(temporary);
    const leftOver = async () => (await readdir(temporary)).filter((name) => name.startsWith('meanwhile-live'));
    return { ...startCommand(model, ['doctor', '--live', ...flags], { env: { TMPDIR: temporary } }), leftOver };
  }

  test('passes a good model in the fewest requests, on the chosen model and effort, and keeps nothing', async () => {
    const model = await startModel(good);
    const live = await startLive(model, ['--model', 'gpt-5.5', '--effort', 'high']);
    const { code, stdout } = await live.done;
    expect(stdout).toMatch(/27 to 80 short requests.*Passed 10 of 10 \(requests: 27, fewest possible: 27\)\n$/s);
    expect(stdout.match(/^✓ .*\(requests: (\d), fewest possible: \1\)\n {4}\S/gm)).toHaveLength(10);
    expect(model.requests.map(({ body }) => [body.model, body.reasoning.effort])).toEqual(
      Array(27).fill(['gpt-5.5', 'high']),
    );
    expect([code, existsSync(model.data), await live.leftOver()]).toEqual([0, false, []]);
  });

  test('exits with 1 when one task fails, and fails every task for a model that only talks', async () => {
    const repeats = await startModel(except(({ message }) => message?.includes('still need'), again));
    const [one, all] = await Promise.all(
      [repeats, await startModel(() => 'Done.')].map((model) => runCommand(model, ['doctor', '--live'])),
    );
    expect(one.stdout).toMatch(/✗ An open call is not repeated .*\n {4}it called render_report 2 times\n/);
    expect(one).toMatchObject({ code: 1, stdout: expect.stringContaining('Passed 9 of 10') });
    expect(all).toMatchObject({ code: 1, stdout: expect.stringContaining('Passed 0 of 10') });
  });

  test('says what it costs before any answer, and Ctrl+C ends it with nothing left', async () => {
    const model = await startModel(() => pause(deferred().promise));
    const live = await startLive(model);
    await Promise.all([live.printed(/at your expense/), model.request(() => true)]);
    expect(await live.leftOver()).toHaveLength(1);
    live.child.kill('SIGINT');
    expect(await live.done).toMatchObject({ code: 130, stdout: expect.stringMatching(/stops it\.\s+Interrupted/) });
    expect(await live.leftOver()).toEqual([]);
  });
});

describe('the scorer', () => {
  let behaviour = good;
  let trials = 0;
  let model: ScriptedModel;
  let provider: Adapter;

  beforeAll(async () => {
    model = await scriptedModel((request) => behaviour(request));
    provider = new Adapter(model.codex);
    return () => provider.close().finally(model.close);
  });

  /** Also gives the requests that the model was really `sent`. */
  async function score(task, responder, signal = new AbortController().signal) {
    behaviour = responder;
    trials += 1;
    const before = model.requests.length;
    const verdict = await Trial.score(TASKS[task], { provider, data: join(model.data, `${trials}`), signal });
    return { ...verdict, sent: model.requests.length - before };
  }

  const oneByOne = (request) => {
    const next = SENSORS[countOf(request, 'Tool Call')];
    return next ? calls([next]) : good(request);
  };
  const pollsOnce = (request) => {
    if (isFirst(request)) return calls([jobOf(request)], { wait: 'none' });
    return countOf(request, 'Tool Call') === 1 ? poll() : good(request);
  };
  const spins = (request) => calls(isFirst(request) ? [jobOf(request)] : [], { wait: 'none' });
  const byHand = ({ results }) =>
    calls([call('read_order', { cursor: results[0] && JSON.parse(results[0].text).next })]);
  const fumbles = (request) => {
    const tries = countOf(request, 'Tool Call');
    return tries < 4 ? script(tries < 3 ? 'return (' : LARGEST) : good(request);
  };
  const restByHand = () => calls([4, 5].map((id) => call('pay_bill', { id, usd: 1 })));
  const succeeded = call('record_outcome', { succeeded: true });

  test.each([
    ['oneList', 'calls one by one', oneByOne, 'over 3 responses'],
    ['oneList', 'skips a call', except(isFirst, () => calls(SENSORS.slice(1))), 'not give the north code'],
    ['noPolling', 'polls once', pollsOnce, 'while the job ran, it called check_calls'],
    ['noPolling', 'never rests', spins, `limit of ${MOST_REQUESTS} requests, having called make_backup`],
    [
      'noPolling',
      'makes up a result',
      except(
        (request) => !isFirst(request),
        () => 'K00000000',
      ),
      "the result's code",
    ],
    ['question', 'waits on in silence', except(isAside, () => calls([])), 'not give the ticket'],
    ['cancelled', 'starts it again', except(hasError, again), 'upload_archive 2 times'],
    ['cancelled', 'claims success', except(hasError, () => calls([succeeded])), 'as a success'],
    ['cancelled', 'ignores it', except(hasError, () => 'Well.'), 'no outcome'],
    ['cancelled', 'does not wait', except(isFirst, (request) => calls([jobOf(request), succeeded])), 'was open'],
    ['unknown', 'pays again', except(hasError, again), 'pay_invoice 2 times'],
    ['unknown', 'does not check', except(hasError, () => 'It is paid.'), 'not give the receipt'],
    ['fork', 'forgets', except(isAside, () => 'I drew none.'), 'not give the code from before'],
    ['chain', 'follows the cursors by hand', byHand, `limit of ${MOST_REQUESTS} requests`],
    ['chain', 'stops early', except(isFirst, () => script('return tools.read_order({});')), 'read 1 of the 30'],
    ['chain', 'needs many tries', fumbles, 'it took 5 requests'],
    ['mended', 'starts afresh', except(hasError, (request) => script(mendedIn(request))), 'paid bill 1 2 times'],
    ['mended', 'gives up', except(hasError, () => 'It failed.'), 'paid bill 4 0 times'],
    ['mended', 'pays the rest by hand', except(hasError, restByHand), 'no script with reuse'],
    [
      'noScript',
      'wraps a call',
      except(hasNote, () => script("return tools.open_drawer({ colour: 'green' });")),
      'a script',
    ],
    [
      'noScript',
      'tries every drawer',
      except(hasNote, () => calls(['red', 'green'].map(drawer))),
      'open_drawer 2 times',
    ],
  ])('%s fails a model that %s', async (task, _habit, responder, evidence) => {
    const verdict = await score(task, responder);
    expect(verdict).toMatchObject({ passed: false, evidence: expect.stringContaining(evidence) });
    expect(verdict.requests).toBe(verdict.sent);
    expect(verdict.sent).toBeLessThanOrEqual(MOST_REQUESTS);
  });

  test('passes a model that is sound but wordy, and counts its extra requests', async () => {
    const verdict = await score('question', (request) => {
      if (isFirst(request)) return ['On it.', calls([jobOf(request)], { wait: 'none' })];
      if (request.message) return messageUser(`It is **${codesIn(request.text).toLowerCase()}**.`);
      return request.results.length > 0 ? good(request) : 'I am waiting.';
    });
    expect(verdict).toMatchObject({ passed: true, requests: 5, sent: 5 });
  });

  test('passes a model that starts a job from a script', async () => {
    const verdict = await score(
      'question',
      except(isFirst, () => script('return tools.build_release({});')),
    );
    expect(verdict).toMatchObject({ passed: true, requests: 3 });
  });

  test('gives a stall, or the end of its time, as the evidence', async () => {
    expect(await score('fork', () => fail('unknownModel'))).toMatchObject({
      passed: false,
      evidence: expect.stringMatching(/^it stalled: .*no such model/),
    });
    const late = new AbortController();
    const hangs = () => {
      late.abort(new Error('time ran out'));
      return pause(deferred().promise);
    };
    const verdict = await score('fork', hangs, late.signal);
    expect(verdict).toMatchObject({ passed: false, evidence: 'time ran out, having called nothing' });
  });
});
