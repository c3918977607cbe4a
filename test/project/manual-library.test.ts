import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { call, calls, script, usage } from '../../src/testing/index.js';
import { ROOT } from '../support/command.js';
import { testPages } from '../support/manual.js';

/** A model that makes one call for a message, waits for it, and repeats its result. */
const callsOnce =
  (step) =>
  ({ message, results }) =>
    message ? step : `Heard: ${results[0].text}`;

/** The script that the page shows the model writing. */
const [, scriptOnPage] = /like this one:\n\n```js\n(.*?)```/s.exec(
  await readFile(join(ROOT, 'docs/scripts.md'), 'utf8'),
);

testPages(
  {
    'docs/library.md': {
      model({ message, boxes }) {
        const result = boxes.find(({ type }) => type === 'Tool Result');
        if (message?.startsWith('Start')) return ['Started.', calls([call('build', { target: 'docs' })])];
        if (message?.startsWith('What')) return '42.';
        return result ? `I ${result.contents.split('\n').at(-1)}.` : calls([]);
      },
      prints: 'Started.\n42.\nI built docs.\n',
    },
    'docs/scripts.md': {
      model: callsOnce(script(scriptOnPage)),
      prints: /200 calls.*\[90,180\]/s,
      unchecked: [scriptOnPage],
    },
    'docs/agents.md': {
      model(request) {
        const [, company] = /for the company (\w+)/.exec(request.instructions) ?? [];
        if (company) return `It suits ${company}.`;
        return callsOnce(calls([call('reviewer', { task: 'Anvils that last.' })]))(request);
      },
      prints: /^Heard: .*It suits acme\./s,
    },
    'docs/long-jobs.md': {
      model: callsOnce(calls([call('ci', { commit: '4f2a9c1' })])),
      prints: 'Heard: 4f2a9c1 passed\n',
    },
    'docs/testing.md': { prints: /pass 1\n.*fail 0/ },
    'docs/schedules.md': {
      model: ({ message }) => `Done: ${message}`,
      edit: (code) => code.replace('0 7 * * 1-5', '* * * * * *'),
      async drive({ printed }) {
        expect((await printed(/^(.*)\n/))[1]).toBe("Done: Check yesterday's invoices.");
      },
    },
    'docs/people.md': {
      model: [
        calls([call('ask_user', { question: 'How much?' })]),
        ({ results }) => calls([call('refund', { order: 'A-17', usd: Number(results[0].text) })]),
        ({ results }) => results[0].text,
      ],
      input: null,
      async drive({ printed, child }) {
        await printed(/How much\? /);
        child.stdin.write('500\n');
        await printed(/Allow/);
        child.stdin.write('y\n');
      },
      prints: 'How much? Allow refund {"order":"A-17","usd":500}? Refunded $500 for A-17.',
    },
    'docs/activity.md': {
      model: [calls([call('refund', { order: 'A-17' })])],
      async drive({ printed }) {
        expect((await printed(/^(.*)\n/))[1]).toBe('acme must approve refund {"order":"A-17"}');
      },
    },
    'docs/usage.md': {
      model: [['Hello.', usage(900, { cached: 600, output: 7 })]],
      prints: 'gpt-6.3-astra: 900 in (600 of them cached), 7 out\n',
    },
    'docs/state-and-shim.md': { prints: 'I built docs.\n' },
  },
  `declare const agent: typeof import('meanwhile-codex').agent;
   declare const subagent: typeof import('meanwhile-codex').subagent;
   declare const webhook: typeof import('meanwhile-codex').webhook;
   declare const item: import('meanwhile-codex').ApprovalItem;`,
);
