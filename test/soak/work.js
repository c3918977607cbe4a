import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agent, subagent } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';
import { call, calls } from '../../dist/testing/index.js';

/** The options of `open` for SQLite in the folder `data` or, given its URL, for a PostgreSQL `database`. */
export function storeOptions(data, database) {
  return database ? { store: postgres(database, { leaseMs: 1000 }) } : { data };
}

/**
 * `once` must never run twice, and `again` may. Each takes the time that its job says. `later` defers its call for that
 * long, and `assistant` is a sub-agent that has the other three.
 */
export function workTools(report) {
  const input = z.object({ job: z.string(), ms: z.number() });
  const tools = ['once', 'again', 'later'].map((name) => ({
    name,
    description: 'Does a job.',
    input,
    rerun: name !== 'once',
    async run({ ms }, { conversationId: id, callId, progress, defer }) {
      report('tool started', { id, name, callId });
      if (name === 'later') {
        await defer({ timeoutMs: ms, otherwise: { result: `due ${callId}` } });
        return report('tool deferred', { id, name, callId });
      }
      if (ms > 0) {
        progress('working');
        await sleep(ms);
      }
      report('tool ended', { id, name, callId });
      return `done ${callId}`;
    },
  }));
  return [...tools, subagent(agent({ name: 'assistant', tools }))];
}

/** The calls that a message `<job> <tool>:<ms> ... [wait:<all, any or none>]` asks for. */
function ordersIn(message) {
  const [job, ...words] = message.split(' ');
  const wait = / wait:(\w+)/.exec(message)?.[1] ?? 'all';
  return words
    .map((word) => word.split(':'))
    .filter(([name]) => name !== 'wait')
    .map(([name, ms]) => ({
      name,
      input: name === 'assistant' ? { task: `${job} once:${ms} later:${ms} wait:${wait}` } : { job, ms: Number(ms) },
      wait,
    }));
}

/**
 * A model with no memory but its input. It starts the calls that messages ask for in one list, and waits as the last of
 * those messages says. Once they are all made, it says how far it has read.
 */
export function worker({ boxes }) {
  const contentsOf = (wanted) => boxes.flatMap(({ type, contents }) => (type === wanted ? contents : []));
  const isMade = ({ name, input }) =>
    contentsOf('Tool Call').some((made) => made.includes(`Name: ${name}\nArguments:\n${JSON.stringify(input)}`));
  const orders = contentsOf('User Message')
    .flatMap(ordersIn)
    .filter((order) => !isMade(order));
  if (orders.length === 0) return `I have read through box ${boxes.at(-1).id}.`;
  const list = orders.map(({ name, input }) => call(name, input));
  return ['Starting.', calls(list, { wait: orders.at(-1).wait })];
}

/** What is wrong with a settled history, given all that its hosts reported and its children's boxes by their IDs. */
export function audit(id, boxes, allReports, children = new Map()) {
  const problems = [...children].flatMap(([child, history]) => audit(child, history, allReports));
  const reports = allReports.filter((report) => report.id === id);
  const require = (holds, problem) => holds || problems.push(`${id}: ${problem}`);
  const ofType = (wanted) => boxes.filter(({ type }) => type === wanted);
  const callIdOf = ({ contents }) => /^Call ID: (.*)/.exec(contents)[1];
  const nameOf = ({ contents }) => /\nCall Name: (.*)/.exec(contents)[1];
  require(boxes.every((box, index) => box.id === index + 1), 'the box IDs have a gap');

  const messages = ofType('User Message').map(({ contents }) => contents);
  require(new Set(messages).size === messages.length, 'a message is stored twice');
  const taken = new Set();
  for (const { text, duplicate } of reports.filter(({ step }) => step === 'sent')) {
    require(messages.includes(text) && (duplicate || !taken.has(text)), `the message "${text}" was lost`);
    taken.add(text);
  }

  for (const box of ofType('Tool Call')) {
    const callId = callIdOf(box);
    const results = ofType('Tool Result').filter((result) => callIdOf(result) === callId);
    const name = nameOf(box);
    const steps = reports.flatMap((report) => (report.callId === callId ? report.step : []));
    const outcome = results[0]?.contents.split('\nStatus: ')[1] ?? '';
    const returned = outcome === `ok\nResult:\ndone ${callId}` && steps.includes('tool ended');
    const [, child, words] = /^ok\nResult:\nConversation: (.*?)\n(.*)/s.exec(outcome) ?? [];
    const fits = {
      once: returned || outcome.startsWith('error\nResult:\nThe outcome is unknown'),
      again: returned,
      later: outcome === `ok\nResult:\ndue ${callId}`,
      assistant: words && words === children.get(child)?.at(-1).contents,
    };
    require(results.length === 1, `call ${callId} has ${results.length} results`);
    require(fits[name], `call ${callId} has the wrong result`);
    require(name !== 'once' || steps.lastIndexOf('tool started') <= 0, `call ${callId} ran twice`);
    require(!steps.slice(0, -1).includes('tool deferred'), `call ${callId} ran again after it was deferred`);
  }
  const tasks = ofType('Tool Call').filter((box) => nameOf(box) === 'assistant').length;
  require(children.size === tasks, `${tasks} tasks went to ${children.size} children`);
  const stored = new Set(ofType('Tool Call').map(callIdOf));
  for (const { callId } of reports.filter(({ step }) => step === 'tool started')) {
    require(stored.has(callId), `call ${callId} ran, and is not in history`);
  }

  const lastTrigger = boxes.findLast(({ type }) => type === 'User Message' || type === 'Tool Result')?.id ?? 0;
  const read = Number([...(boxes.at(-1)?.contents ?? '').matchAll(/read through box (\d+)/g)].at(-1)?.[1] ?? 0);
  require(read >= lastTrigger, `the model never answered box ${lastTrigger}`);
  return problems;
}
