import { spawn } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from '../../src/server/listen.js';
import { call, calls, pause, script } from '../../src/testing/index.js';
import { ROOT, runCommand, scratchFile, startCommand } from '../support/command.js';
import { deferred, startModel } from '../support/harness.js';
import { versionsOf } from '../support/released-programs.js';

const example = (name: string) => join(ROOT, 'examples', name);
const repeatResults = ({ results }) => results.map((result) => `Heard: ${result.text}`).join('\n');

test.each(versionsOf('long-tool.js'))(
  'the long tool fits in 30 lines, and the model answers while it runs (%s)',
  async (_, main) => {
    const model = await startModel((request) => {
      if (request.message?.startsWith('Render')) return calls([call('render', { frames: 20 })]);
      return request.message ? 'Call it Dawn.' : repeatResults(request);
    });
    const { code, stdout } = await runCommand(model, [], { main });
    expect(stdout).toMatch(/Call it Dawn\..*frame 20 of 20.*Heard: Wrote 20 frames/s);
    expect(code).toBe(0);
    expect((await readFile(main, 'utf8')).trimEnd().split('\n').length).toBeLessThanOrEqual(30);
  },
);

test.each(versionsOf('approval.js'))('the approval example asks about the large refund alone (%s)', async (_, main) => {
  const refunds = calls([call('refund', { order: 'A1', euros: 20 }), call('refund', { order: 'B2', euros: 500 })]);
  const model = await startModel((request) => (request.message ? refunds : repeatResults(request)));
  const env = { ...process.env, CODEX_HOME: model.codex.home, MEANWHILE_DATA: model.data };
  const child = spawn(process.execPath, [main], { env });
  onTestFinished(() => void child.kill());
  const stderr = text(child.stderr);
  let stdout = '';
  for await (const chunk of child.stdout.setEncoding('utf8')) {
    stdout += chunk;
    if (stdout.endsWith('[y/N] ')) child.stdin.write('y\n');
  }
  expect(await stderr).toBe('');
  expect(stdout).toMatch(/^Allow refund \{"order":"B2","euros":500\}\? \[y\/N\] [^?]*Refunded 500 euros/);
});

test.each(versionsOf('agent.test.js'))("the example test passes under Node's test runner (%s)", async (_, main) => {
  const { code, stdout } = await runCommand(await startModel([]), [], { main });
  expect(stdout).toMatch(/pass 1\n.*fail 0/);
  expect(code).toBe(0);
});

test.each(versionsOf('state-and-shim.js'))(
  'the state and the shim hold a conversation by themselves (%s)',
  async (_, main) => {
    const model = await startModel(({ message, fresh }) => {
      if (message) return calls([call('brew')], { wait: 'none' });
      return fresh.some(({ type }) => type === 'Tool Result') ? 'Here you are.' : 'It is brewing.';
    });
    const { code, stdout } = await runCommand(model, [], { main });
    expect(stdout).toMatch(/3 Tool Call.*It is brewing\.\n5 Tool Result: The tea is ready\.\n6 .*Here you are\.\n$/s);
    expect(code).toBe(0);
  },
);

test.each(versionsOf('webhook.js'))(
  'the bot that is killed while its job runs is resumed by the webhook, and starts no second job (%s)',
  async (_, main) => {
    const model = await startModel((request) =>
      request.message ? calls([call('ci', { commit: '4f2a9c1' })]) : repeatResults(request),
    );
    // Both starts of the bot need the same port, so a free one is found first.
    const probe = await listen(async () => new Response(), '127.0.0.1', 0);
    await probe.close(Promise.resolve());
    const options = { main, env: { PORT: `${probe.port}` } };
    const first = startCommand(model, [], options);
    const [, url, authorization, body] = await first.printed(/curl (\S+) -H 'Authorization: (.+?)' --json '(.+)'\n/);
    first.child.kill('SIGKILL');
    await first.done;

    const second = startCommand(model, [], options);
    await second.printed(/Listening/);
    const headers = { authorization, 'content-type': 'application/json' };
    expect(await (await fetch(url, { method: 'POST', headers, body })).json()).toEqual({ resolved: true });
    expect(await second.done).toMatchObject({ code: 0, stdout: `Listening on ${options.env.PORT}.\nHeard: passed\n` });
    expect(model.requests).toHaveLength(2);
  },
);

test.each(versionsOf('reviewers.js'))(
  'the lead answers a question while its three reviewers work at once (%s)',
  async (_, main) => {
    const [allAtWork, answered] = [deferred(), deferred()];
    const concerns = ['security', 'speed', 'style'];
    let atWork = 0;
    const model = await startModel(({ instructions, message, results, boxes }) => {
      if (instructions.includes('Read the change, and report')) {
        if (message) return calls([call('read_change')]);
        if (++atWork === 3) allAtWork.resolve();
        return [pause(answered.promise), `${boxes[0].contents}: ${/DELETE/.exec(results[0].text)}`];
      }
      if (message?.startsWith('Review')) return ['Started.', calls(concerns.map((task) => call('reviewer', { task })))];
      if (message) return [pause(allAtWork.promise), `Three, and ${results.length} are back.`, calls([])];
      // The reports may come in several requests, and the example prints only the last reply.
      return boxes.flatMap(({ type, contents }) => (type === 'Tool Result' ? contents : [])).join('\n');
    });
    const lead = startCommand(model, [], { main });
    await lead.printed(/^Started\.\nThree, and 0 are back\.\n/);
    answered.resolve();
    const { code, stdout } = await lead.done;
    for (const concern of concerns) expect(stdout).toContain(`${concern}: DELETE`);
    expect(code).toBe(0);
  },
);

test('the invoices are reconciled through two kills, with two model requests and each refund made once', async () => {
  const code = `
    const { invoices } = await tools.erp__list_invoices({ month: '2031-05' });
    const odd = [];
    for (const { id, usd } of invoices) {
      const paid = await tools.erp__get_payment({ id });
      if (paid.usd > usd) odd.push({ id, usd: paid.usd - usd });
    }
    for (const invoice of odd) await tools.erp__refund(invoice);
    return odd;`;
  const model = await startModel((request) => (request.message ? script(code) : repeatResults(request)));
  const log = await scratchFile(model, 'erp.log', '');
  const start = () => startCommand(model, ['2031-05', log], { main: example('invoices/reconcile.js'), input: null });
  const kill = ({ child, done }) => child.kill('SIGKILL') && done;

  const first = start();
  await first.printed(/calls are done/);
  await kill(first);

  const second = start();
  await second.printed(/INV-1017.*\[N\]o: /);
  second.child.stdin.write('y\n');
  await second.printed(/INV-1120.*\[N\]o: /);
  await kill(second);

  const third = start();
  await third.printed(/INV-1120.*\[N\]o: /);
  third.child.stdin.write('a\n');
  expect(await third.done).toMatchObject({ code: 0, stdout: expect.stringContaining('204 done') });
  const made = (await readFile(log, 'utf8')).trimEnd().split('\n');
  expect(made.filter((line) => line.startsWith('refund'))).toEqual([
    'refund {"id":"INV-1017","usd":40}',
    'refund {"id":"INV-1120","usd":250}',
    'refund {"id":"INV-1180","usd":15}',
  ]);
  // Only a read that the first kill cut short is made again.
  expect([204, 205]).toContain(made.length);
  expect(model.requests).toHaveLength(2);
});
