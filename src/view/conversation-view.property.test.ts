import fc from 'fast-check';
import { expect, test } from 'vitest';
import { writeAttachment } from '../boxes/attachment.js';
import { newBox, SCRIPT_ATTACHMENT, TOOL_ATTACHMENT } from '../boxes/box.js';
import { writeCallEnd } from '../boxes/call-end.js';
import { writeScriptStart, writeScriptToolBox } from '../boxes/script-boxes.js';
import { writeToolBox } from '../boxes/tool-boxes.js';
import { ConversationView } from './index.js';
import { inListOrder, statusChange } from './status-change.js';

/** A conversation that emits its events as the runtime does. Each action returns the events of one write. */
class Source {
  boxes = [];
  inbox = [];
  open = [];
  /** The children's calls that await approval. */
  asking = [];
  /** The files that calls have returned to scripts. */
  pictures = [];
  callCount = 0;
  draft = '';
  reasoning = '';
  failure = {};

  /** What `events({ after })` gives before any live event. */
  opening(after) {
    return [
      ...this.boxes.slice(after),
      ...this.inbox.map((box) => ({ type: 'queued', box, at: 0 })),
      ...[...this.open, ...this.asking].filter(({ approval }) => approval).map(approvalOf),
      ...this.open.flatMap(({ callId, output }) =>
        output === undefined ? [] : { type: 'output', callId, text: output },
      ),
      ...(this.reasoning ? [{ type: 'reasoning', text: this.reasoning }] : []),
      ...(this.draft ? [{ type: 'delta', text: this.draft }] : []),
      this.status(),
    ];
  }

  status() {
    const own = this.open.map(({ output, messages, ...call }) => call);
    const calls = [...own, ...this.asking].sort(inListOrder);
    return { type: 'status', status: { state: 'running', calls, queued: [], ...this.failure } };
  }

  store(box) {
    const id = this.boxes.length + 1;
    this.boxes.push({ type: 'box', box: { id, ...box }, time: { from: id, to: id } });
    return this.boxes.at(-1);
  }

  arrive(box, queued) {
    if (!queued && this.inbox.length === 0) return this.store(box);
    this.inbox.push(box);
    return { type: 'queued', box, at: 0 };
  }

  act({ action, text, pick, flag }) {
    const call = this.open[pick % this.open.length];
    switch (action) {
      case 'delta':
      case 'reasoning':
        this[action === 'delta' ? 'draft' : 'reasoning'] += text;
        return [{ type: action, text }];
      case 'discard':
        this.draft = this.reasoning = '';
        return [{ type: 'discard' }];
      case 'respond': {
        const response = this.store(newBox('Agent Response', flag ? this.draft + text : text));
        this.draft = this.reasoning = '';
        return [response, ...Array.from({ length: pick % 3 }, () => this.start()), this.status()];
      }
      case 'message':
        return [
          this.arrive(newBox(['User Message', 'System Message', 'Web Search'][pick % 3], text), flag),
          this.status(),
        ];
      case 'flush':
        return [...this.inbox.splice(0).map((box) => this.store(box)), this.status()];
      case 'childDecided':
        this.asking.splice(pick % this.asking.length, 1);
        return [this.status()];
      case 'fail':
        this.failure = [{}, { stall: { message: text } }, { retry: { message: text, at: pick } }][pick % 3];
        return [this.status()];
    }
    if (!call) return [];
    switch (action) {
      case 'output':
        call.output = flag ? text : undefined;
        // A restart of the owner forgets an output, which a viewer learns only when it connects again.
        return flag ? [{ type: 'output', callId: call.callId, text }] : RESTARTED;
      case 'progress':
        return [
          this.arrive(this.boxOf(call, { kind: 'message', index: ++call.messages, message: text }, pick > 8), flag),
        ];
      case 'attach': {
        const box = writeAttachment({ kind: 'text', name: 'a', mediaType: 'text/plain', text, callId: call.callId });
        return [this.arrive(this.scriptOf(call) ? { ...box, type: SCRIPT_ATTACHMENT } : box, flag)];
      }
      case 'script':
        return call.parent ? [] : this.runScript(call, { text, pick, flag });
      case 'approval':
        if (call.script) return [];
        call.approval = call.approval ? undefined : { arguments: '{}' };
        return [...(call.approval ? [approvalOf(call)] : []), this.status()];
      case 'defer':
        if (call.script) return [];
        call.deferred = flag ? { child: `child-${call.boxId}` } : { dueAt: pick };
        return [this.status()];
      case 'childAsks': {
        const callId = `${'cd'.repeat(12)}/${++this.callCount}`;
        const asked = {
          callId,
          name: 'deploy',
          boxId: call.boxId,
          calledAt: pick,
          approval: { arguments: text },
          conversationId: 'child',
          ...(pick % 2 && { parent: `${'cd'.repeat(12)}/1` }),
        };
        // Without the flag it is decided at once, so that no status lists it.
        if (flag) this.asking.push(asked);
        return [approvalOf(asked), this.status()];
      }
      case 'end':
        return [...this.end(call, { text, pick, flag }), this.status()];
    }
  }

  /** Starts a call as a script, or lets a script make more calls. */
  runScript(call, { text, pick, flag }) {
    const { callId: parent, boxId } = call;
    const events = [];
    if (!call.script) {
      if (call.approval || call.deferred) return [];
      call.script = { calls: 0, done: 0, failed: 0 };
      const start = { callId: parent, code: text, seed: '', startedAt: 0, timeZone: 'UTC' };
      events.push(this.arrive(writeScriptStart(start), flag));
    }
    for (let index = 0; index <= pick % 2; index += 1) {
      const timer = pick > 9 && { timer: true };
      const callId = `${'ab'.repeat(12)}/${++this.callCount}`;
      const made = { callId, name: 'check', boxId, calledAt: 0, parent, messages: 0, ...timer };
      this.open.push(made);
      if (!timer) call.script = { ...call.script, calls: call.script.calls + 1 };
      events.push(this.arrive(this.boxOf(made, { kind: 'call', arguments: '{}', step: { index, ...timer } }), flag));
    }
    return [...events, this.status()];
  }

  end(call, { text, pick, flag }) {
    const events = [];
    const script = this.scriptOf(call);
    // A script's deferred calls outlive it, and its timers do not.
    for (const each of this.open.filter(
      ({ parent, deferred, timer }) => parent === call.callId && (timer || !deferred),
    ))
      events.push(...this.end(each, { text, pick, flag }));
    // A script that shows a picture, or reuses its call, stores the picture's box again.
    if (call.script && this.pictures.length > 0)
      events.push(this.arrive({ ...this.pictures.at(-1), type: pick % 3 ? TOOL_ATTACHMENT : SCRIPT_ATTACHMENT }, flag));
    if (script && pick % 3 === 0) {
      const file = writeAttachment({ kind: 'text', name: 'b', mediaType: 'text/plain', text, callId: call.callId });
      this.pictures.push(file);
      events.push(this.arrive({ ...file, type: SCRIPT_ATTACHMENT }, flag));
    }
    if (script && !call.timer) script.script = { ...script.script, failed: script.script.failed + 1 };
    this.open.splice(this.open.indexOf(call), 1);
    this.asking = this.asking.filter(({ boxId }) => boxId !== call.boxId);
    const end = { ending: 'cancelled', endedAt: pick, child: call.deferred?.child, script: call.script };
    const metadata = pick % 2 || call.script ? writeCallEnd(end) : undefined;
    return [...events, this.arrive(this.boxOf(call, { kind: 'result', status: 'error', text, metadata }), flag)];
  }

  /** The script that made a call, while it is open. */
  scriptOf({ parent }) {
    return this.open.find(({ callId }) => callId === parent);
  }

  boxOf(call, fields, notifies = false) {
    const { callId, boxId, parent, name } = call;
    if (!parent) return writeToolBox({ ...fields, callId, callBoxId: boxId });
    const forModel = notifies || !this.scriptOf(call);
    return writeScriptToolBox({ ...fields, callId, parent, name, scriptBoxId: boxId, forModel });
  }

  start() {
    const callId = `${'ab'.repeat(12)}/${++this.callCount}`;
    const event = this.store(writeToolBox({ kind: 'call', callId, name: 'build', arguments: '{}' }));
    this.open.push({ callId, name: 'build', boxId: event.box.id, calledAt: event.time.to, messages: 0 });
    return event;
  }
}

/** What an action returns in place of events when it ends every stream. */
const RESTARTED = [];
const approvalOf = ({ callId, name, approval, conversationId, parent }) => ({
  type: 'approval',
  parent,
  callId,
  name,
  conversationId,
  ...approval,
});

const ACTIONS = [
  ...'delta reasoning discard respond message flush fail output progress attach approval end'.split(' '),
  ...'defer childAsks childAsks childDecided'.split(' '),
  ...'respond script script script end defer'.split(' '),
];
const steps = fc.array(
  fc.record({
    action: fc.constantFrom(...ACTIONS),
    text: fc.constantFrom('', ' ', 'a', 'b\n'),
    pick: fc.nat(11),
    flag: fc.boolean(),
    /** Whether a viewer that is cut off connects again before this step. */
    connects: fc.boolean(),
    /** How many more events reach the viewer before it is cut off. It can be in the middle of a write or an opening. */
    cutAfter: fc.option(fc.nat(6), { freq: 2, nil: Number.POSITIVE_INFINITY }),
  }),
  { maxLength: 80, size: 'max' },
);

/** Follows the steps with one viewer that stays connected and one that is cut off. Both ask for changes. */
function follow(plan) {
  const source = new Source();
  const [steady, cut] = [new Viewer(source), new Viewer(source)];
  for (const step of plan) {
    if (!cut.connected && step.connects) cut.connect(step.cutAfter);
    const events = source.act(step);
    if (events === RESTARTED) {
      steady.connect();
      cut.connected = false;
    }
    steady.read(events);
    if (cut.connected) cut.read(events, step.cutAfter);
  }
  if (!cut.connected) cut.connect();
  return { source, steady, cut };
}

class Viewer {
  view = new ConversationView();
  changes = [];

  constructor(source) {
    this.source = source;
    this.connect();
  }

  connect(most?) {
    this.lastStatus = undefined;
    this.changes.push(...this.view.resume());
    this.read(this.source.opening(this.view.lastBoxId), most);
  }

  read(events, most = Number.POSITIVE_INFINITY) {
    for (const event of events.slice(0, most)) this.changes.push(...this.view.apply(this.asChange(event)));
    this.connected = events.length <= most;
  }

  /** Only the first status of a stream is whole. */
  asChange(event) {
    if (event.type !== 'status') return event;
    const before = this.lastStatus;
    this.lastStatus = event.status;
    return before ? { type: 'statusChange', ...statusChange(before, event.status) } : event;
  }

  get shown() {
    const { lastBoxId, boxes, entries, calls, pendingCalls, draft, reasoning, status } = this.view;
    return { lastBoxId, boxes, entries, calls, pending: [...pendingCalls], draft, reasoning, status };
  }
}

const holds = (check) =>
  fc.assert(
    fc.property(steps, (plan) => void check(follow(plan))),
    { seed: 11, numRuns: 300 },
  );

test('any cuts and resumes give the same view as an unbroken stream, and as a new one', () => {
  holds(({ source, steady, cut }) => {
    expect(cut.shown).toEqual(steady.shown);
    expect(new Viewer(source).shown).toEqual(steady.shown);
    expect(steady.view).toMatchObject({ draft: source.draft, reasoning: source.reasoning });
    const running = [...steady.view.pendingCalls].filter(({ result }) => !result);
    const outline = ({ callId, output, approval, conversationId, deferred, child = deferred?.child }) => ({
      callId,
      output,
      approval,
      conversationId,
      child,
      deferred: deferred && { dueAt: deferred.dueAt },
    });
    const ofModel = source.open.filter(({ parent }) => !parent);
    const ofScripts = source.open.filter((call) => call.parent && (call.approval || !source.scriptOf(call)));
    expect(running.map(outline)).toEqual([...ofModel, ...ofScripts, ...source.asking].map(outline));
    for (const { callId, script } of source.open.filter((call) => call.script)) {
      const { counts, open } = steady.view.calls.get(callId).script;
      expect(counts).toEqual(script);
      expect([...open].map(outline)).toEqual(source.open.filter(({ parent }) => parent === callId).map(outline));
    }
    for (const { script } of steady.view.calls.values()) {
      if (!script) continue;
      const calls = script.calls.filter(({ timer }) => !timer);
      expect(script.counts).toEqual({ calls: calls.length, done: 0, failed: calls.filter((c) => c.result).length });
    }
    expect(steady.view.status).toEqual(source.status().status);
  });
});

test('however the stream is cut, the changes tell each entry, progress message and ending once', () => {
  holds(({ cut: { view, changes } }) => {
    const told = (type, call?) => changes.filter((change) => change.type === type && change.call === call);
    expect(told('entry').map(({ entry }) => entry)).toEqual(view.entries);
    for (const call of view.calls.values()) {
      if (call.parent) {
        const isLate = view.entries.some((entry) => entry.kind === 'result' && entry.call === call);
        expect(told('ended', call).length).toBeGreaterThanOrEqual(Number(isLate));
        expect(told('ended', call).length).toBeLessThan(2);
        continue;
      }
      expect(told('progress', call).map(({ text }) => text)).toEqual(call.progress);
      expect(told('ended', call)).toHaveLength(call.result ? 1 : 0);
    }
  });
});

test('a screen that only appends never has to take back streamed text without a discard', () => {
  holds(({ cut: { view, changes } }) => {
    let printed = '';
    for (const { type, text, entry } of changes) {
      if (type === 'draft') printed += text;
      if (entry?.kind === 'agent') expect(entry.box.contents.slice(0, printed.length)).toBe(printed);
      if (entry?.kind === 'agent' || type === 'discard') printed = '';
    }
    expect(printed).toBe(view.draft);
  });
});

test('a view that starts at the newest boxes and pages backwards ends as one that read them all', () => {
  const property = fc.property(steps, fc.nat(20), fc.integer({ min: 1, max: 9 }), (plan, last, size) => {
    const { source, steady } = follow(plan);
    const late = new Viewer(new Source());
    late.view = new ConversationView();
    late.lastStatus = undefined;
    let before = Math.max(0, source.boxes.length - last);
    late.read(source.opening(before));
    const idsOf = ({ view }) => [...view.pendingCalls].map(({ callId }) => callId).sort();
    expect(idsOf(late)).toEqual(idsOf(steady));
    for (const entry of late.view.peek(source.boxes.slice(0, size * 2)))
      if (entry.kind === 'call') expect(!entry.call.result).toBe(!steady.view.calls.get(entry.call.callId).result);
    expect(idsOf(late)).toEqual(idsOf(steady));
    // Each page overlaps the one before by a box.
    for (; before > 0; before -= size) late.view.prepend(source.boxes.slice(Math.max(0, before - size), before + 1));
    const ordered = ({ pending, ...shown }) => ({ ...shown, pending: pending.map(({ callId }) => callId).sort() });
    expect(ordered(late.shown)).toEqual(ordered(steady.shown));
  });
  fc.assert(property, { seed: 13, numRuns: 300 });
});
