import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { open } from '../../dist/index.js';
import { scriptedModel } from '../../dist/testing/index.js';
import { load } from '../simulation/load.js';
import { startHost, survivors } from './processes.js';
import { audit, storeOptions, worker, workTools } from './work.js';

const { Random } = load('base/random.ts');

/** The second host is killed while it recovers from the first kill, or soon after. */
const KILLS_PER_CONVERSATION = 2;
/** A host reports more steps than this before it runs out of work. */
const STEPS = 30;
/** And this many more if it has a script to run. */
const SCRIPT_STEPS = 60;
const TAKEOVER_MS = 60_000;

/**
 * Kills real hosts at seeded moments, recovers each conversation twice, and audits it. With the URL of a `database`, each
 * host is a node of a cluster, and this process is the node that must take its work over unasked.
 */
export async function killHosts({ kills, database, onKill }) {
  const model = await scriptedModel(worker, { record: false });
  const totals = {
    kills: 0,
    midWork: 0,
    conversations: 0,
    calls: 0,
    deferred: 0,
    children: 0,
    scripts: 0,
    inScripts: 0,
    unknown: 0,
    problems: [],
  };
  let reports = [];
  const tools = workTools((step, details) => reports.push({ step, ...details }));
  const runtime = await open({ ...storeOptions(model.data, database), codex: model.codex, tools });
  try {
    if (database) await runtime.resumeAll();
    for (let seed = 1; totals.kills < kills && totals.problems.length === 0; seed += 1) {
      const random = new Random(seed);
      const id = `seed-${seed}`;
      const messages = [];
      const processes = [];
      reports = [];
      for (let round = 0; round < KILLS_PER_CONVERSATION && totals.kills < kills; round += 1) {
        // The earlier messages are sent again, as by a client that cannot know whether they arrived.
        messages.push(someMessage(random, `a${round}`), someMessage(random, `b${round}`));
        const host = startHost(model, { database, conversations: [id], messages, stay: true });
        const last =
          2 +
          random.below(STEPS + (messages.slice(-2).some(({ text }) => text.includes('script:')) ? SCRIPT_STEPS : 0));
        await host.reported(({ step }, index) => index === last || step === 'done');
        const lateMs = random.below(4);
        if (lateMs > 0) await sleep(lateMs);
        if ((await host.kill()) !== 'SIGKILL') totals.problems.push(`${id}: the host ended by itself`);
        totals.kills += 1;
        onKill();
        const { status } = await runtime.describe(id);
        totals.midWork += Number(status.state !== 'quiet');
        totals.inScripts += Number(status.calls.some(({ name }) => name === 'script'));
        reports.push(...host.reports);
        processes.push(...host.children());
        if (database)
          totals.problems.push(...(await takeOver(runtime, id, random.chance(0.5) && `c${round}`, reports)));
      }

      const boxes = await recover(runtime, id);
      const children = new Map();
      for (const child of await runtime.list({ parent: id })) children.set(child.id, await runtime.read(child.id));
      const refusals = reports.filter(({ step }) => step === 'refused');
      totals.problems.push(
        ...audit(id, boxes, reports, children),
        ...refusals.map(({ message }) => `${id}: ${message}`),
      );
      if (!isDeepStrictEqual(await recover(runtime, id), boxes)) totals.problems.push(`${id}: recovery added boxes`);
      for (const { command } of await survivors(processes)) totals.problems.push(`${id}: left behind: ${command}`);
      totals.conversations += 1;
      totals.calls += boxes.filter(({ type }) => type === 'Tool Call').length;
      totals.deferred += boxes.filter(({ contents }) => contents.includes('\nCall Name: later\n')).length;
      totals.scripts += boxes.filter(({ type }) => type === 'Script Start').length;
      totals.children += children.size;
      totals.unknown += boxes.filter(({ contents }) => contents.includes('The outcome is unknown')).length;
    }
    return totals;
  } finally {
    await runtime.close({ drainMs: 0 });
    await model.close();
  }
}

function someMessage(random, job) {
  const orders = random.pick([
    ['once', 'again'],
    ['again', 'once'],
    ['later', 'once'],
    ['assistant', 'again'],
    ['script'],
    ['script', 'once'],
  ]);
  const wait = `wait:${random.pick(['all', 'any', 'none'])}`;
  const text = [job, ...orders.map((name) => `${name}:${random.pick([0, 20, 150])}`), wait].join(' ');
  return { text, afterMs: random.pick([0, 30, 300]) };
}

/** Waits until the surviving node has finished the work. It may first be given a message for the dead owner. */
async function takeOver(runtime, id, job, reports) {
  const chat = await runtime.conversation(id, { resume: false });
  const text = `${job} once:0`;
  if (job) reports.push({ step: 'sent', id, text, ...(await chat.send(text)) });
  // Reading, unlike `settled`, gives a node no reason to claim the conversation.
  for await (const { type, status } of await runtime.events(id, { signal: AbortSignal.timeout(TAKEOVER_MS) })) {
    if (type !== 'status' || status.state !== 'quiet') continue;
    await chat.close();
    return [];
  }
  return [`${id}: the surviving node did not finish the work`];
}

async function recover(runtime, id) {
  const chat = await runtime.conversation(id);
  await chat.settled();
  await chat.close();
  return chat.boxes();
}
