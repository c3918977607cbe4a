import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ConversationState } from './index.js';

const session = new Uint8Array(12).fill(1);

/** The rules once more, as simply as they can be put: a list of boxes, each marked when the thread has it. */
class Model {
  boxes = [];
  queue = [];
  open = [];
  calls = 0;
  phase = 'idle';
  forced = false;
  token = undefined;

  get inRound() {
    return ['begun', 'staged', 'steered'].includes(this.phase);
  }
  get owed() {
    return this.forced || [...this.boxes, ...this.queue].some((box) => box.triggers && !box.sent);
  }
  get status() {
    if (this.phase === 'restartable' || this.phase === 'halted') return 'stalled';
    return this.inRound || this.owed ? 'running' : 'quiet';
  }
  arrive(box) {
    (this.inRound ? this.queue : this.boxes).push(box);
  }
  write(type, mark = '') {
    this.boxes.push({ type, mark, sent: type !== 'Tool Call' });
  }
  release(phase) {
    this.boxes.push(...this.queue.splice(0));
    if (phase !== this.phase) this.token = undefined;
    this.phase = phase;
  }
  unsent() {
    return this.boxes.flatMap((box, index) => (box.sent ? [] : index + 1));
  }
  send(ids) {
    for (const id of ids) this.boxes[id - 1].sent = true;
  }
  newThread(forced) {
    for (const box of this.boxes) Object.assign(box, { sent: false, triggers: false });
    Object.assign(this, { phase: 'idle', forced, token: undefined });
  }
}

const idsOf = (values) => values.map((value) => value.box?.id ?? -value.id);
const seenFrom = (state) => JSON.stringify([state.boxes(), state.queued(), state.unsubmitted(), state.status()]);

/** Each returns whether the rules allow it, what to do to the state, and what that does to the model. */
const operations = {
  user: ({ state, model, mark }) => [
    true,
    () => state.accept({ kind: 'user', text: mark }),
    () => model.arrive({ type: 'User Message', mark, triggers: true }),
  ],
  progress: ({ state, model, mark, callId }) => [
    model.open.includes(callId),
    () => state.acceptToolMessage(callId, mark),
    () => model.arrive({ type: 'Tool Message', mark }),
  ],
  result: ({ state, model, mark, callId }) => [
    model.open.includes(callId),
    () => state.acceptToolReturn(callId, { status: 'ok', text: mark }),
    () => {
      model.open = model.open.filter((other) => other !== callId);
      model.arrive({ type: 'Tool Result', mark, triggers: true });
    },
  ],
  begin: ({ state, model, run }) => [
    true,
    () => state.begin(),
    (start) => {
      if (model.phase !== 'idle' || !model.owed) return expect(start).toBeUndefined();
      expect(idsOf(start.boxes)).toEqual([...model.unsent(), -(model.boxes.length + 1)]);
      model.send(model.unsent());
      Object.assign(model, { phase: 'begun', forced: false });
      run.job = start.job;
    },
  ],
  stage: ({ state, model, run, mark, n }) => {
    const kinds = [[], ['call'], ['message', 'call'], ['call', 'malformed']][n];
    const value = { name: 'a', nativeTool: 'a', problems: [], arguments: mark, message: mark };
    const wave = kinds.map((kind) => ({ ...value, kind }));
    return [
      model.inRound,
      () => state.prepareStage(run.job, mark, wave),
      () => {
        model.phase = 'staged';
        model.write('Agent Response', mark);
        for (const kind of kinds) {
          model.write(kind === 'message' ? 'Agent Message' : 'Tool Call', mark);
          if (kind !== 'message') model.open.push(`${'01'.repeat(12)}/${++model.calls}`);
        }
      },
    ];
  },
  flush: ({ state, model, run }) => [
    model.phase === 'staged',
    () => state.mailboxFlush(run.job),
    () => model.release('staged'),
  ],
  prepare: ({ state, model, run }) => [
    model.phase === 'staged',
    () => state.prepareMailboxFlush(run.job),
    (token) => {
      if (!model.token) model.release('staged');
      if (model.unsent().length > 0) model.token ??= [...model.unsent(), -(model.boxes.length + 1)];
      expect(token && idsOf(token.values)).toEqual(model.token);
      run.token = token;
    },
  ],
  commit: ({ state, model, run }) => [
    model.token !== undefined,
    () => state.commitMailboxFlush(run.token),
    () => {
      model.send(model.token.slice(0, -1));
      Object.assign(model, { phase: 'steered', token: undefined });
    },
  ],
  complete: ({ state, model, run, mark }) => [
    model.inRound,
    () => state.complete(run.job, { items: [{ kind: 'text', text: mark }] }),
    () => {
      model.write('Agent Response', mark);
      model.release('idle');
    },
  ],
  fail: ({ state, model, run, n }) => [
    true,
    () => state.fail(run.job, 'Down.', n > 0),
    () => {
      if (!model.inRound) return;
      if (model.phase !== 'begun') model.write('Agent Response');
      model.release(model.phase === 'begun' && n > 0 ? 'restartable' : 'halted');
    },
  ],
  restart: ({ state, model }) => [model.phase === 'restartable', () => state.restart(), () => model.newThread(true)],
  recover: ({ state, model, run }) => [
    true,
    () =>
      ConversationState.recover(session, JSON.parse(JSON.stringify(state.boxes())), state.status().kind !== 'quiet'),
    (recovered) => {
      if (model.inRound) return;
      model.newThread(model.status !== 'quiet');
      run.state = recovered;
    },
  ],
};

function apply(run, name, n, mark) {
  const { state, model } = run;
  const callId = `${'01'.repeat(12)}/${model.calls - n}`;
  const [allowed, act, follow] = operations[name]({ state, model, run, mark, n, callId });
  if (allowed) {
    follow(act());
  } else {
    const before = seenFrom(state);
    expect(act).toThrow();
    expect(seenFrom(state)).toBe(before);
  }
  expect(run.state.status().kind).toBe(model.status);
  return allowed;
}

test('whatever happens, no box is lost or sent twice, the history recovers, and every trigger is answered', () => {
  const names = [...Object.keys(operations), 'user', 'begin', 'begin', 'stage', 'stage', 'prepare', 'commit'];
  const steps = fc.array(fc.tuple(fc.constantFrom(...names), fc.nat(3)), { maxLength: 60, size: 'max' });
  const succeeded = new Set();
  fc.assert(
    fc.property(steps, (list) => {
      const run = { state: new ConversationState(session), model: new Model(), job: 0, token: undefined };
      const ending = ['complete', 'recover', 'begin', 'complete'].map((name) => [name, 0]);
      for (const [index, [name, n]] of [...list, ...ending].entries()) {
        if (apply(run, name, n, `<${index}>`)) succeeded.add(name);
      }
      const { state, model } = run;
      expect(state.boxes().map(({ id, type, contents }) => [id, type, /<\d+>$|$/.exec(contents)[0]])).toEqual(
        model.boxes.map(({ type, mark }, index) => [index + 1, type, mark]),
      );
      expect(state.status().kind).toBe('quiet');
      expect(ConversationState.recover(session, state.boxes(), false).openCalls()).toEqual(model.open);
    }),
    { seed: 20, numRuns: 300 },
  );
  expect([...succeeded].sort()).toEqual(Object.keys(operations).sort());
});
