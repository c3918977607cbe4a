import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { respond } from '../../examples/back-office/mock/model.js';
import { startOutside } from '../../examples/back-office/mock/outside.js';
import { connect } from '../../src/client/index.js';
import { ROOT, startCommand } from '../support/command.js';
import { startModel } from '../support/harness.js';

const example = (name: string) => join(ROOT, 'examples/back-office', name);

/** The service's surroundings. A request that is held has taken effect, and the service dies before it gets the answer. */
async function setUp() {
  const requests = [];
  const holds = new Set<{ matches; reached; killed: Promise<unknown> }>();
  async function onRequest(request) {
    requests.push(request);
    const hold = [...holds].find(({ matches }) => matches(request));
    if (!hold) return;
    holds.delete(hold);
    hold.reached();
    await hold.killed;
  }
  const outside = await startOutside(onRequest);
  onTestFinished(outside.close);
  const model = await startModel(async (request) => {
    await onRequest({ action: 'model', body: request });
    return respond(request);
  });

  /** Starts the service with its clock at `time`. `held` resolves once each of `toHold` has matched a request. */
  async function start(time: string, ...toHold) {
    const env = {
      ...outside.env,
      PORT: '0',
      CLOCK_START: time,
      NODE_OPTIONS: `--import=${pathToFileURL(example('mock/clock.js'))}`,
    };
    const { child, done, printed } = startCommand(model, [], { main: example('service.js'), env });
    const held = Promise.all(
      toHold.map((matches) => new Promise((reached) => holds.add({ matches, reached, killed: done }))),
    );
    const [, url] = await printed(/Listening on (\S+)\n/);
    function as(account: string) {
      const client = connect({ url, token: outside.env[`${account}_KEY`] });
      onTestFinished(() => client.close());
      return client;
    }
    async function end(signal: NodeJS.Signals) {
      child.kill(signal);
      const { stderr, code } = await done;
      expect(stderr).toBe('');
      return code;
    }
    const report = async (refund) => (await outside.report(url, refund, Date.parse(time))).status;
    return { url, held, as, report, end, kill: () => end('SIGKILL') };
  }

  const inbox = (account: string, type?: string) =>
    [...outside.notifications.values()].filter((item) => item.account === account && (!type || item.type === type));
  const notified = (account: string, type: string, count = 1) =>
    expect.poll(() => inbox(account, type)).toHaveLength(count);
  const sent = (action: string) => requests.filter((request) => request.action === action);
  const refundOf = (id: string) => [...outside.refunds.values()].find((refund) => refund.id === id);
  return { outside, start, inbox, notified, sent, refundOf };
}

const refunding =
  (id: string) =>
  ({ action, body }) =>
    action === 'refund' && body.id === id;
const askingModel = ({ action }) => action === 'model';

test('the back office is killed at each stage, and loses and doubles nothing', { timeout: 180_000 }, async () => {
  const { outside, start, inbox, notified, sent, refundOf } = await setUp();

  // The evening before. Acme's mornings are at 05:00 UTC, and those of Globex at 11:00.
  let service = await start('2031-05-27T20:00Z');
  await service.kill();

  // Killed when the schedule has fired and the model has not answered.
  service = await start('2031-05-28T04:59:59Z', askingModel);
  await service.held;
  await service.kill();

  // Killed in the middle of the script.
  service = await start('2031-05-28T05:10Z', ({ action, body }) => action === 'close' && body.id === 'A-20');
  await service.held;
  await service.kill();

  // Killed when the provider has taken the small refund and the inbox the request for approval, and neither has said so.
  service = await start('2031-05-28T05:20Z', refunding('A-7'), ({ body }) => body.type === 'approval');
  await service.held;
  await service.kill();

  // The approval stays open for two more mornings, which are skipped. Globex goes on, and its limit needs no approval.
  service = await start('2031-05-29T06:00Z');
  await notified('acme', 'skipped');
  await expect.poll(() => refundOf('G-4')).toBeDefined();
  expect(await service.report(refundOf('G-4'))).toBe(204);
  await notified('globex', 'settled');
  await service.kill();

  service = await start('2031-05-30T06:00Z', refunding('A-19'));
  await notified('acme', 'skipped', 2);
  await notified('globex', 'settled', 2);
  expect(refundOf('A-19')).toBeUndefined();
  const [[approval], [question]] = [inbox('acme', 'approval'), inbox('acme', 'question')];
  expect(JSON.parse(approval.arguments)).toEqual({ id: 'A-19', usd: 900 });
  expect(question.question.text).toBe('A-33 is $12 short. What should I do?');

  // A tenant reaches neither the other's work nor the billing agent, and only the provider can end a refund.
  const globex = service.as('GLOBEX');
  await expect(globex.conversation(approval.conversationId)).rejects.toMatchObject({ code: 'not_found' });
  await expect(globex.conversation('mine', { agent: 'billing' })).rejects.toMatchObject({ code: 'forbidden' });
  expect((await fetch(`${service.url}/v1/conversations`)).status).toBe(401);
  const unsigned = { method: 'POST', body: JSON.stringify(refundOf('A-7')) };
  expect((await fetch(`${service.url}/hooks/refunds`, unsigned)).status).toBe(401);
  const acme = service.as('ACME');
  await expect(acme.resolve(refundOf('A-7').reference, { result: 1 })).rejects.toMatchObject({ code: 'forbidden' });
  expect(await service.report({ reference: 'made-by-hand', usd: 5 })).toBe(204);

  // Killed when the provider has taken the edited refund, and has not said so.
  let chat = await acme.conversation(approval.conversationId);
  const approve = (usd: number) => chat.decide(approval.callId, true, 'Only a part.', { input: { id: 'A-19', usd } });
  await expect(approve(-600)).rejects.toMatchObject({ code: 'invalid_argument' });
  expect(await approve(600)).toBe(true);
  await service.held;
  await service.kill();

  // Killed as soon as an answer and a webhook are acknowledged. The approver's second click changes nothing.
  service = await start('2031-05-30T06:10Z');
  chat = await service.as('ACME').conversation(approval.conversationId);
  expect(await approve(900)).toBe(false);
  await expect.poll(() => sent('refund').filter(refunding('A-19'))).toHaveLength(2);
  const answered = chat.resolve(question.callId, { result: 'Write it off' });
  expect(await Promise.all([answered, service.report(refundOf('A-7'))])).toEqual([true, 204]);
  await service.kill();

  // Killed while the model writes its report. The provider sends its last webhook twice.
  service = await start('2031-05-30T06:20Z', askingModel);
  expect([await service.report(refundOf('A-19')), await service.report(refundOf('A-19'))]).toEqual([204, 204]);
  await service.held;
  await service.kill();

  service = await start('2031-05-30T06:30Z');
  await notified('acme', 'settled');
  await service.kill();

  // Killed when the provider has taken a bill for May, and has not said so. June's first mornings are not on it.
  service = await start('2031-06-01T06:00Z', ({ action }) => action === 'bill');
  await service.held;
  await notified('acme', 'settled', 2);
  await notified('globex', 'settled', 3);
  await service.kill();

  service = await start('2031-06-01T06:10Z');
  const settled = async (name: string) =>
    (await service.as('OPERATOR').activityPage({ types: ['settled'] })).items.filter(({ agent }) => agent === name);
  await expect.poll(() => settled('billing')).toHaveLength(1);
  await service.kill();

  // Down for two months. All the mornings fire as one, and so do the bills.
  service = await start('2031-08-01T06:00Z');
  await expect.poll(() => settled('billing')).toHaveLength(1); // The older items have expired.
  await notified('acme', 'settled', 3);
  await notified('globex', 'settled', 4);
  expect(await service.as('OPERATOR').list()).toHaveLength(9);
  expect(await service.end('SIGTERM')).toBe(0);

  // The provider got some requests again, and each time with the same reference and amount.
  const distinct = (action: string) =>
    [...new Set(sent(action).map(({ body }) => JSON.stringify(body)))].map((body) => JSON.parse(body));
  expect(distinct('refund')).toMatchObject([
    { id: 'A-7', usd: 40 },
    { id: 'G-4', usd: 250 },
    { id: 'A-19', usd: 600 },
  ]);
  expect(sent('refund').filter(refunding('A-7'))).toHaveLength(2);
  // A run is two responses of 5,000 tokens. In May, Acme had one run and Globex two.
  expect(
    distinct('bill')
      .map(({ reference, cents }) => `${reference}: ${cents}`)
      .toSorted(),
  ).toEqual(['acme/2031-06-01: 20', 'acme/2031-08-01: 20', 'globex/2031-06-01: 40', 'globex/2031-08-01: 20']);

  const invoices = [...outside.invoices.acme, ...outside.invoices.globex];
  expect(invoices.filter(({ note }) => note !== 'Paid in full.').map(({ id, note }) => `${id}: ${note}`)).toEqual([
    'A-7: Refunded $40.',
    'A-19: Refunded $600.',
    'A-33: Wrote off $12.',
    'G-4: Refunded $250.',
  ]);
  // The script went on where it was killed: only the call that was cut short was made again.
  const closed = sent('close').map(({ body }) => body.id);
  expect(closed.filter((id) => id === 'A-1' || id === 'A-20')).toEqual(['A-1', 'A-20', 'A-20']);

  expect(inbox('acme')).toHaveLength(7);
  expect(inbox('globex')).toHaveLength(4);
  expect(inbox('operator')).toEqual([]);
  expect(inbox('acme', 'skipped').map(({ reason }) => reason)).toEqual(['open_work', 'open_work']);
  expect(inbox('acme', 'settled').map(({ text }) => text)).toEqual([
    'Checked 40 invoices. A-7: Refunded $40. A-19: Refunded $600. A-33: Wrote off $12.',
    'Checked 0 invoices.',
    'Checked 0 invoices.',
  ]);
  expect(sent('notify').filter(({ body }) => body.id === approval.id)).toHaveLength(2);
});

test('the demo of the back office needs no account, and a day later has made its first refunds', async () => {
  const demo = startCommand(await startModel([]), [], { main: example('demo.js'), input: null });
  // A kill would leave the demo's own service running.
  onTestFinished(() => demo.child.stdin.end() && demo.done.then(() => {}));
  await demo.printed(/Enter kills the service/);
  demo.child.stdin.write('\n');
  await demo.printed(/\[acme\] approval: \{"id":"A-19","usd":900\}/);
  await demo.printed(/\[globex\] settled: Checked 40 invoices\. G-4: Refunded \$250\./);
  demo.child.stdin.end();
  expect(await demo.done).toMatchObject({ code: 0, stderr: '' });
});
