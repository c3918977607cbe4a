import { stripVTControlCharacters } from 'node:util';
import { visibleWidth } from '@earendil-works/pi-tui';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { writeCallEnd } from '../../../boxes/call-end.js';
import { writeToolBox } from '../../../boxes/tool-boxes.js';
import { ConversationView } from '../../../view/index.js';
import { Activity } from './activity.js';
import { Header } from './header.js';
import { highlight } from './highlight.js';
import { Log } from './log.js';

vi.hoisted(() => vi.stubEnv('NO_COLOR', ''));

const callId = (sequence: number) => `${'ab'.repeat(12)}/${sequence}`;
const stored = (box) => ({ type: 'box', box: { hiddenType: '', ...box }, time: { from: 0, to: 0 } });
const response = (contents: string) => stored({ type: 'Agent Response', contents });
const result = (text: string) => writeToolBox({ kind: 'result', callId: callId(1), callBoxId: 1, status: 'ok', text });
const changed = (...changes) =>
  stored(
    writeToolBox({
      kind: 'result',
      callId: callId(1),
      callBoxId: 1,
      status: 'ok',
      text: '',
      metadata: writeCallEnd({ ending: 'done', changes }),
    }),
  );
const progress = (index: number, message: string) =>
  writeToolBox({ kind: 'message', callId: callId(1), callBoxId: 1, index, message });
const approval = (input) => ({ type: 'approval', callId: callId(1), name: 'sh', arguments: JSON.stringify(input) });
const bare = (lines: string[]) => stripVTControlCharacters(lines.join('\n')).trimEnd();

/** Numbers the boxes, and gives each change to `screen`. */
function play(view, screen, events) {
  for (const event of events) {
    const numbered = event.type === 'box' ? { ...event, box: { ...event.box, id: view.lastBoxId + 1 } } : event;
    for (const change of view.apply(numbered)) screen.show(change);
  }
  return screen;
}

function logOf(events, width = 80) {
  return play(new ConversationView(), new Log(), events).render(width);
}

function activityOf(callCount: number, events = [], status = {}) {
  const calls = Array.from({ length: callCount }, (_, at) => ({ callId: callId(at + 1), name: 'sh', calledAt: 0 }));
  const first = { type: 'status', status: { state: 'waiting', calls, queued: [], ...status } };
  const view = new ConversationView();
  return play(view, new Activity(view), [first, ...events]);
}

test('whatever the text, each line fits and holds no control but our own styles', () => {
  const pieces = [
    ...'\x1b\x07\x9b\r\n\t\u202e漢😀*`|<>- []()',
    '&#27;',
    '&#x1b;',
    '[31m',
    '](http://a/',
    '```',
    'word',
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 80, size: 'max' }).map((parts) => parts.join(''));
  const property = fc.property(texts, fc.integer({ min: 4, max: 80 }), (text, width) => {
    const others = ['User Message', text].map((type) => stored({ type, contents: text }));
    const change = { path: text, movedFrom: text, kind: 'edited', diff: `+${text}` };
    const proposal = { ...approval({}), callId: callId(2), preview: { changes: [change], text } };
    others.push(response(`\`\`\`html\n${text}`), proposal, changed(change));
    for (const line of logOf([response(text), approval({ [text]: text }), stored(result(text)), ...others], width)) {
      expect(visibleWidth(line)).toBeLessThanOrEqual(width);
      expect(line.replaceAll('\x1b', '⎋').replace(/⎋\[[\d;]*m/g, '')).not.toMatch(/[⎋\p{Cc}\u202e]/u);
    }
  });
  fc.assert(property, { seed: 4, numRuns: 100 });
});

test('Markdown nested beyond reason is shown all the same', () => {
  for (const start of ['> '.repeat(100), '- > '.repeat(100), '- '.repeat(5000)]) {
    expect(bare(logOf([response(`${start}end`)]))).toMatch(/e\s*n\s*d$/);
  }
});

test('streamed text gives way to the stored text, and goes when it is discarded', () => {
  const delta = (text: string) => ({ type: 'delta', text });
  expect(bare(logOf([delta('Hel'), { type: 'discard' }, delta('Hi'), delta(' th')]))).toBe('• Hi th');
  expect(bare(logOf([delta('Hi th'), response('Hi there.'), delta('Gone'), response('')]))).toBe('• Hi there.');
});

test('an approval drops no space, and spells out what cannot be seen', () => {
  const lines = bare(logOf([approval({ run: `ls${' '.repeat(30)}; r\u200bm\r`, 'a: b': 1 })], 30)).split('\n');
  expect(lines.slice(1, -1).map((line) => line.slice(2))).toEqual([
    `run: ls${' '.repeat(21)}`,
    `${' '.repeat(9)}; r\\u{200b}m\\u{d}`,
    '"a: b": 1',
  ]);
});

test('a long result shows its first and last lines, and how to see the rest', () => {
  expect(bare(logOf([stored(result([...'abcdefghij'].join('\n')))]))).toBe(
    '✓ call #1\n  a\n  … 6 more lines (/show 1)\n  h\n  i\n  j',
  );
});

test("a call's latest line is the newest, whether it came as output or as a queued message", () => {
  const queued = { type: 'queued', box: progress(1, 'first') };
  const output = { type: 'output', callId: callId(1), text: 'old\n10%\r90%\n' };
  expect(bare(activityOf(1, [queued]).render(80, 20, 61_000))).toMatch(/sh #1 1m 1s \n {2}first$/);
  expect(bare(activityOf(1, [queued, output, stored(queued.box)]).render(80, 20, 0))).toMatch(/\n {2}90%$/);
});

test('a call whose result is still queued shows as ended, and leaves once the result is in the log', () => {
  const queued = { type: 'queued', box: result('built'), at: 0 };
  expect(bare(activityOf(2, [queued]).render(80, 20, 0))).toBe('⠋ sh #2 0s \n✓ sh #1');
  expect(bare(activityOf(2, [queued, stored(queued.box)]).render(80, 20, 0))).toBe('⠋ sh #2 0s');
});

test('the newest part of the reasoning shows until the reply starts', () => {
  const thoughts = ['**Reading**\n\n', '**Plan', 'ning**\n'].map((text) => ({ type: 'reasoning', text }));
  const shown = (events) => bare(activityOf(0, events, { state: 'running' }).render(80, 20, 0));
  expect(shown(thoughts)).toBe('⠋ Working: Planning');
  const more = { type: 'reasoning', text: `\n${'word '.repeat(100)}end` };
  expect(shown([...thoughts, more])).toMatch(/^⠋ Working: Planning(\n {2}word[a-z ]*){3}end$/);
  expect(shown([...thoughts, { type: 'delta', text: 'So' }])).toBe('⠋ Working');
});

test('a wait for the next try counts down in place of Working, and offers /retry', () => {
  const retry = { code: 'rate_limit', message: 'Slow down.', at: 120_000 };
  const activity = activityOf(0, [], { state: 'running', retry });
  expect(bare(activity.render(80, 20, 500))).toBe(
    '! The turn failed (rate_limit). Trying again in 2m 0s. /retry tries now.',
  );
  expect(bare(activity.render(80, 20, 121_000))).toContain('Trying again now.');
});

test('more calls than fit are counted, not drawn', () => {
  const lines = activityOf(64).render(80, 10, 0);
  expect(lines).toHaveLength(10);
  expect(lines.at(-1)).toContain('and 55 more');
});

test('a web search is noted, and a spent budget offers /budget', () => {
  expect(bare(logOf([stored({ type: 'Web Search', contents: 'node 24' })]))).toBe('· Web search: node 24');
  const stall = { code: 'budget_exceeded', message: 'Spent.' };
  expect(bare(activityOf(0, [], { state: 'stalled', stall }).render(80, 20, 0))).toContain('/budget TOKENS');
});

test('a long diff is cut, every file is named, and a wrapped line keeps out of the column of marks', () => {
  const long = { path: 'long.txt', kind: 'created', diff: '+x\n'.repeat(45) };
  const wide = { path: 'wide.txt', kind: 'edited', diff: `+${'a'.repeat(37)}-b\n` };
  expect(
    bare(logOf([changed(long, wide)], 40))
      .split('\n')
      .slice(-5),
  ).toEqual(['  +x', '  … 5 more lines (/show 1)', '  Edited wide.txt (+1 -0)', `  +${'a'.repeat(37)}`, '   -b']);
});

test('a style ends on its own line, and an unknown language has one colour', () => {
  expect(highlight('return `a\nb`', 'TS title=x')).toEqual([
    '\x1b[35mreturn\x1b[39m \x1b[32m`a\x1b[39m',
    '\x1b[32mb`\x1b[39m',
  ]);
  expect(highlight('return 1', '../../core')).toEqual(['\x1b[36mreturn 1\x1b[39m']);
});

test('highlighting changes no character of the code', () => {
  const pieces = fc.constantFrom(
    ...'<>&"\'`\n/*#{}$ ',
    '&amp;',
    '&#x27;',
    '<span class="x">',
    '</span>',
    '<script>',
    'if',
  );
  const code = fc.array(pieces, { maxLength: 40, size: 'max' }).map((parts) => parts.join(''));
  const property = fc.property(code, fc.constantFrom('js', 'html', 'sh', 'py', 'yml', 'c++'), (text, language) => {
    expect(stripVTControlCharacters(highlight(text, language).join('\n'))).toBe(text);
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
});

test('the header gives the model, the context and the limits, and when one that is nearly spent resets', () => {
  const header = new Header();
  expect(bare([header.render(10, 500, 0)])).toBe('─'.repeat(10));
  const rateLimits = [
    { usedPercent: 91.4, windowMinutes: 300, resetsAt: 3_900_000 },
    { usedPercent: 12, windowMinutes: 10_080 },
  ];
  header.models = { current: { model: 'm', effort: 'low', contextLimit: 2000 }, available: [], rateLimits };
  expect(bare([header.render(80, 500, 0)])).toBe(
    '── m low · context 25% · 5h limit 91%, resets in 1h 5m · 7d limit 12% '.padEnd(80, '─'),
  );
  expect(bare([header.render(80, undefined, 4_000_000)])).toMatch(/^── m low · 7d limit 12% ─/);
});
