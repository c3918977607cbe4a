import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { agent, subagent } from '../../dist/index.js';
import { postgres } from '../../dist/postgres.js';
import { call, calls } from '../../dist/testing/index.js';
import { auditScript, mendsOf, scriptCode } from './scripts.js';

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
    async run({ job, ms }, { conversationId: id, callId, progress, defer }) {
      report('tool started', { id, name, callId, job, host: process.pid });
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
    .map(([name, ms]) => {
      if (name === 'script') return { name, input: { code: scriptCode(job, ms, { throws: true }) }, wait };
      const task = `${job} once:${ms} later:${ms} wait:${wait}`;
      return { name, input: name === 'assistant' ? { task } : { job, ms: Number(ms) }, wait };
    });
}

/**
 * A model with no memory but its input. It starts the calls that messages ask for in one list, and waits as the last of
 * those messages says. It mends each script that throws. Once the calls are all made, it says how far it has read.
 */
export function worker({ boxes, body }) {
  const contentsOf = (wanted) => boxes.flatMap(({ type, contents }) => (type === wanted ? contents : []));
  // A replay has each call's arguments in its box. The thread that wrote a call has them only as it wrote them.
  const written = body.input.flatMap((item) => (item.type === 'function_call' ? JSON.parse(item.arguments).calls : []));
  const made = [
    ...contentsOf('Tool Call'),
    ...written.map((each) => `${each.name}\n${JSON.stringify(each.arguments)}`),
  ];
  const isMade = ({ name, input }) => made.includes(`${name}\n${JSON.stringify(input)}`);
  const orders = contentsOf('User Message')
    .flatMap(ordersIn)
    .concat(contentsOf('Tool Result').flatMap(mendsOf))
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
    if (name === 'script') problems.push(...auditScript(boxes, box, reports).map((problem) => `${id}: ${problem}`));
    // `auditScript` checks a script's result, and those of its calls for which no tool has run.
    const isAudited = name === 'script' || (box.contents.includes('\nScript Box ID: ') && steps.length === 0);
    require(results.length === 1, `call ${callId} has ${results.length} results`);
    require(isAudited || fits[name], `call ${callId} has the wrong result`);
    require(name !== 'once' || steps.lastIndexOf('tool started') <= 0, `call ${callId} ran twice`);
    // A kill can come between a deferral and the record that its tool has returned, so only a later process may run it again.
    const hosts = reports.flatMap((report) => (report.callId === callId && report.host) || []);
    require(name !== 'later' || new Set(hosts).size === hosts.length, `call ${callId} ran twice in one process`);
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
