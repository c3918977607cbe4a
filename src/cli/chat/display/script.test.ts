import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { scriptEvents } from '../../../../test/support/script-events.js';
import { ConversationView } from '../../../view/index.js';
import { ScriptFolding } from '../../../view/script-folding.js';
import { Bell } from '../bell.js';
import { firstShown } from '../first-shown.js';
import { leavingText } from '../leaving.js';
import { jobs } from '../slash/jobs.js';
import { show } from '../slash/show.js';
import { Activity } from './activity.js';
import { Log } from './log.js';

const bare = (lines: string[]) => stripVTControlCharacters(lines.join('\n')).trimEnd();
const times = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));

function screen() {
  const view = new ConversationView();
  const [folding, log, activity, bell] = [new ScriptFolding(view), new Log(), new Activity(view), new Bell()];
  const play = (events) => {
    let rang = false;
    for (const event of events) {
      const changes = folding.apply(event);
      for (const change of changes) for (const part of [log, activity]) part.show(change);
      rang = bell.rings(view, changes, 0) || rang;
    }
    return rang;
  };
  return { view, log, activity, play, link: {}, chat: { status: () => view.status } };
}

test("a script's requests for one tool come one at a time, and do not hide another tool's", async () => {
  const script = scriptEvents('await work();');
  const context = screen();
  const { log, activity, play, view } = context;
  play(script.take());
  times(1000, (id) => script.call('refund', { id }, { asks: true }));
  script.call('mail', {}, { asks: true });
  expect(play(script.take())).toBe(true);
  const requests = () => bare(log.render(80)).match(/\w+ #\d+(?= of script #1 needs)/g);
  expect(requests()).toEqual(['refund #2', 'mail #1002']);
  expect(bare(activity.render(80, 20, 0))).toMatch(/999 more after it\n.+\n {2}\/approve all 2 .+\n\? mail #1002/);
  script.end(3);
  script.end(2);
  play(script.take());
  expect(requests()).toEqual(['refund #2', 'mail #1002', 'refund #4']);
  await jobs(context, '');
  expect(log.render(80).length).toBeLessThan(40);
  expect(leavingText(view.status, view, '', 0)).toMatch(/1001 calls: 2 done, 999 open\n {2}refund #4.+and 990 more/s);
});

test('a script shows its counts, what runs and what failed, and gives up rows on a low screen', () => {
  const script = scriptEvents('');
  const { activity, play } = screen();
  script.end(script.call('check', { id: 0 }), 'No such invoice.', { ending: 'failed' });
  times(100, () => script.end(script.call('check')));
  times(100, () => script.call('check'));
  play(script.take());
  expect(bare(activity.render(80, 20, 0)).split('\n')).toEqual([
    '⠋ script #1 0s 201 calls: 100 done, 1 failed, 100 open',
    '  ✗ check #2 id=0 failed · No such invoice.',
    ...[103, 104, 105].map((number) => `  ▸ check #${number}`),
  ]);
  expect(bare(activity.render(80, 3, 0))).toMatch(/^⠋ script #1.+\n.+$/);
});

test('the log has the first diffs and the first late results, and /show has the others', async () => {
  const script = scriptEvents('');
  const context = screen();
  const changes = [{ path: 'a.txt', kind: 'edited', diff: '@@ -1 +1 @@\n-old\n+new\n' }];
  times(30, () => script.end(script.call('edit_file'), '', { changes }));
  const late = times(500, () => script.call('render'));
  script.finish();
  for (const number of late) script.end(number);
  context.play(script.take());
  const found = (pattern) => bare(context.log.render(80)).match(pattern)?.length;
  expect([/\+new/g, /changes more files/g, /✓ render/g, /Further messages/g].map(found)).toEqual([20, 1, 20, 1]);
  await show(context, '1');
  expect(found(/\+new/g)).toBe(50);
});

test("no escape in a script's code or in its calls reaches the terminal", async () => {
  const hostile = '\x1b]0;title\x07\x9b2J\u202e';
  const script = scriptEvents(`// ${hostile}\n'${hostile}'`);
  const context = screen();
  script.end(script.call(hostile, { [hostile]: hostile }), hostile);
  script.call(hostile, { hostile }, { asks: true });
  context.play(script.take());
  await jobs(context, '');
  await show(context, '1');
  const text = [...context.log.render(200), ...context.activity.render(200, 20, 0)].join('');
  expect(
    text
      .split('\x1b')
      .slice(1)
      .filter((rest) => !/^\[\d+m/.test(rest)),
  ).toEqual([]);
  expect(text.replaceAll('\x1b', '')).not.toMatch(/[\p{Cc}\u202e]/u);
});

test('a call that outlives its script shows by itself, also if the log starts after that script', () => {
  const script = scriptEvents('');
  const { activity, play } = screen();
  script.call('render');
  script.finish();
  play(script.take().slice(-1));
  expect(bare(activity.render(80, 20, 0))).toBe('⠋ render #2 0s');
});

test('a chat that attaches after thousands of calls opens before the script that made them', async () => {
  const script = scriptEvents('');
  times(3000, () => script.end(script.call('check')));
  const boxes = script.take().flatMap(({ box }) => box ?? []);
  let reads = 0;
  const read = async (_id, { after, limit }) => {
    reads += 1;
    return boxes.slice(after, after + limit);
  };
  expect([await firstShown({ read }, 'chat', boxes.length), reads]).toEqual([0, 1]);
});

test('a script that threw shows its error, however much it printed', () => {
  const script = scriptEvents('await work();');
  const { log, play } = screen();
  script.finish(`The script threw.\n> Error: No such invoice.\nPrinted:\n${'> line\n'.repeat(9)}`, 'failed');
  play(script.take());
  expect(bare(log.render(80))).toContain('The script threw.\n  > Error: No such invoice.\n  … 8 more lines');
});
