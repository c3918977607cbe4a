import { expect, test } from 'vitest';
import { callAt, overviewWith, timed } from '../../test/support/stores.js';
import { newBox } from '../boxes/box.js';
import { activityOf } from './activity.js';

const ROOT = { id: 'c', agent: 'default' };
const itemsOf = (before, after, { of = ROOT, ...rest } = {}) =>
  activityOf(of, {
    at: 1,
    before: overviewWith(before),
    after: overviewWith(after),
    exchanges: [],
    history: [],
    ...rest,
  });
const asking = (fields = {}) => callAt(1, { kind: 'awaitingApproval', arguments: '{}', ...fields });

test('a request makes an item when it is new or asked again, and not when its call changes otherwise', () => {
  const calls = [asking()];
  expect(itemsOf({}, { calls })).toMatchObject([{ type: 'approval' }]);
  expect(itemsOf({ calls }, { calls: [{ ...asking(), crashes: 1 }] })).toEqual([]);
  expect(itemsOf({ calls }, { calls: [asking({ repeat: 1, parsed: '[]' })] })).toMatchObject([{ parsed: '[]' }]);
  const withQuestion = (repeat?) => ({
    calls: [{ ...callAt(1, { kind: 'running' }), question: { text: '?', repeat } }],
  });
  expect(itemsOf(withQuestion(), withQuestion())).toEqual([]);
  expect(itemsOf(withQuestion(), withQuestion(1))).toMatchObject([{ type: 'question' }]);
});

test("a child's request makes no second item in its parent, and its stall and its answer make none", () => {
  const approvals = [{ conversationId: 'child', callId: 'x/1', name: 'pay', arguments: '{}', calledAt: 1 }];
  expect(itemsOf({}, { calls: [callAt(1, { kind: 'deferred', child: { id: 'child', approvals } })] })).toEqual([]);
  const ended = { of: { ...ROOT, parent: 'p' }, exchanges: [{ through: 0, stopped: false }] };
  expect(itemsOf({}, { stall: { code: 'runaway', message: '' } }, ended)).toEqual([]);
});

test('a child that keeps its calls until a person retries it makes an item', () => {
  const stalled = { stall: { code: 'tools_failed', message: '' }, calls: [callAt(1, { kind: 'checking' })] };
  expect(itemsOf({}, stalled, { of: { ...ROOT, parent: 'p' } })).toMatchObject([{ type: 'stalled', parentId: 'p' }]);
});

test("a settled item has the start of its own exchange's last words", () => {
  const history = [`${'a'.repeat(3999)}😀`, ''].map(
    (text, index) => timed(index + 1, newBox('Agent Response', text)).box,
  );
  const exchanges = [1, 2].map((through) => ({ through, stopped: false }));
  expect(itemsOf({}, {}, { history, exchanges })).toMatchObject([
    { text: 'a'.repeat(3999), truncated: true, boxId: 1 },
    { text: '', boxId: 2 },
  ]);
});
