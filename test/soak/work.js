import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { call, pause } from '../../dist/testing/index.js';

/** `once` must never run twice, and `again` may. Each takes the time that its job says. */
export function workTools(report) {
  const input = z.object({ job: z.string(), ms: z.number() });
  return ['once', 'again'].map((name) => ({
    name,
    description: 'Does a job.',
    input,
    rerun: name === 'again',
    async run({ ms }, { callId, progress }) {
      report('tool started', { name, callId });
      if (ms > 0) {
        progress('working');
        await sleep(ms);
      }
      report('tool ended', { name, callId });
      return `done ${callId}`;
    },
  }));
}

/**
 * A model with no memory but its input. A message `<job> <tool>:<ms> ...` gets those calls, each in a wave of its own.
 * Once they are all made, it says how far it has read.
 */
export function worker({ boxes }) {
  const made = boxes.filter(({ type }) => type === 'Tool Call');
  const calls = boxes.flatMap(({ type, contents }) => {
    const [job, ...orders] = type === 'User Message' ? contents.split(' ') : [];
    return orders
      .map((order) => order.split(':'))
      .filter(([name]) => !made.some((box) => box.contents.includes(`Name: ${name}\nArguments:\n{"job":"${job}"`)))
      .flatMap(([name, ms]) => [call(name, { job, ms: Number(ms) }), pause(5)]);
  });
  return calls.length > 0 ? ['Starting.', ...calls] : `I have read through box ${boxes.at(-1).id}.`;
}

/** What is wrong with a settled history, given all that its hosts reported. */
export function audit(id, boxes, reports) {
  const problems = [];
  const require = (holds, problem) => holds || problems.push(`${id}: ${problem}`);
  const ofType = (wanted) => boxes.filter(({ type }) => type === wanted);
  const callIdOf = ({ contents }) => /^Call ID: (.*)/.exec(contents)[1];
  require(boxes.every((box, index) => box.id === index + 1), 'the box IDs have a gap');

  const messages = ofType('User Message').map(({ contents }) => contents);
  require(new Set(messages).size === messages.length, 'a message is stored twice');
  const taken = new Set();
  for (const { text, duplicate } of reports.filter((report) => report.step === 'sent' && report.id === id)) {
    require(messages.includes(text) && (duplicate || !taken.has(text)), `the message "${text}" was lost`);
    taken.add(text);
  }

  for (const box of ofType('Tool Call')) {
    const callId = callIdOf(box);
    const results = ofType('Tool Result').filter((result) => callIdOf(result) === callId);
    const count = (step) => reports.filter((report) => report.step === step && report.callId === callId).length;
    const reruns = box.contents.includes('Call Name: again\n');
    const returned = results[0]?.contents.endsWith(`Status: ok\nResult:\ndone ${callId}`) && count('tool ended') > 0;
    const unknown = !reruns && results[0]?.contents.includes('Status: error\nResult:\nThe outcome is unknown');
    require(results.length === 1, `call ${callId} has ${results.length} results`);
    require(returned || unknown, `call ${callId} has the wrong result`);
    require(reruns || count('tool started') <= 1, `call ${callId} ran twice`);
  }
  const stored = new Set(ofType('Tool Call').map(callIdOf));
  for (const { callId } of reports.filter(({ step }) => step === 'tool started')) {
    require(stored.has(callId), `call ${callId} ran, and is not in history`);
  }

  const lastTrigger = boxes.findLast(({ type }) => type === 'User Message' || type === 'Tool Result')?.id ?? 0;
  const read = Number([...(boxes.at(-1)?.contents ?? '').matchAll(/read through box (\d+)/g)].at(-1)?.[1] ?? 0);
  require(read >= lastTrigger, `the model never answered box ${lastTrigger}`);
  return problems;
}
