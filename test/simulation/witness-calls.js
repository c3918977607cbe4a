import { TIMEOUT_MS, TOOL_NAMES } from './tools.js';

const MAX_CRASHES = 3;

export const callIdOf = ({ contents }) => /^Call ID: (.*)/.exec(contents)?.[1];

/** One call, one result: when a tool may start, and which result it may get. */
export class CallWitness {
  /** The native calls whose tag is not in their box. */
  untagged = new Set();
  #calls = new Map();
  #witness;
  #recovering = false;

  constructor(witness) {
    this.#witness = witness;
  }

  open() {
    return [...this.#calls].flatMap(([callId, call]) => (call.ended ? [] : [callId]));
  }

  all() {
    return [...this.#calls.keys()];
  }

  /** `what` is `cancel`, `approve` or `deny`. */
  asked(callId, what) {
    this.#calls.get(callId).asked.add(what);
  }

  claimed(crashed) {
    this.#recovering = crashed;
    this.acknowledged();
    if (crashed) for (const call of this.#calls.values()) call.crashesSeen += 1;
  }

  /** The runtime now knows all that is stored. */
  acknowledged() {
    for (const call of this.#calls.values()) call.knownEnded = call.ended;
  }

  written(fresh) {
    if (this.#recovering) for (const call of this.#calls.values()) call.crashesRun += Math.min(1, call.runs.length);
    this.#recovering = false;
    for (const box of fresh) {
      if (box.type === 'Tool Call') this.#made(box);
      if (box.type !== 'Tool Message' && box.type !== 'Tool Result') continue;
      const call = this.#calls.get(callIdOf(box));
      this.#witness.require(call?.ended === false, 'one result', `a ${box.type} came for a call that is not open.`);
      if (call && box.type === 'Tool Result') this.#ended(call, box);
    }
  }

  /** Codex is told that a native call was accepted. */
  answered(tag) {
    const stored = this.untagged.has(tag) || this.#witness.history.some(({ contents }) => contents.includes(tag));
    this.#witness.require(stored, 'stored first', `${tag} was acknowledged before it was stored.`);
  }

  /** Returns a record, on which the tool notes its `outcome`. */
  launched(callId, signal) {
    const witness = this.#witness;
    const { world, ownership } = witness;
    const call = this.#calls.get(callId);
    const run = { signal, ownership, at: world.now };
    witness.require(call, 'stored first', 'a tool started before its call was stored.');
    if (!call) return run;
    const require = (holds, rule, problem) => witness.require(holds, rule, `${call.label} ${problem}.`);
    require(!call.knownEnded, 'one result', 'started after it had its result');
    if (call.gated) {
      const undecided = witness.control.calls.some((entry) => entry.callId === callId && entry.gate);
      require(call.asked.has('approve') && !undecided, 'approval', 'started with no stored approval');
    }
    if (call.runs.length > 0) {
      require(call.name === 'repeatable' && call.runs.at(-1).ownership < ownership, 'one result', 'ran twice');
      require(call.crashesRun <= MAX_CRASHES, 'rerun', `ran again after ${call.crashesRun} crashes`);
    }
    call.runs.push(run);
    const running = this.#running().length;
    require(running <= world.profile.limits.concurrentTools, 'limits', `made ${running} tools run at once`);
    return run;
  }

  /** Between steps, when the runtime has done all that it can. */
  check() {
    for (const call of this.#running()) {
      this.#witness.require(!call.knownEnded, 'abort', `${call.label} has its result, and was not aborted.`);
    }
  }

  #running() {
    const { ownership, cutOff } = this.#witness;
    if (cutOff.has(ownership)) return [];
    const isLive = (run) => run?.ownership === ownership && !run.outcome && !run.signal.aborted;
    return [...this.#calls.values()].filter(({ runs }) => isLive(runs.at(-1)));
  }

  #made(box) {
    const witness = this.#witness;
    const name = /\nCall Name: (.*)/.exec(box.contents)[1];
    const callId = callIdOf(box);
    const inSequence = callId.endsWith(`/${this.#calls.size + 1}`);
    witness.require(inSequence, 'history', `the call in box ${box.id} is out of sequence.`);
    this.#calls.set(callId, {
      name,
      label: `call ${this.#calls.size + 1} (${name})`,
      valid: TOOL_NAMES.includes(name) && box.contents.includes('"risky"'),
      gated: name === 'gated' || (name === 'sometimesGated' && box.contents.includes('"risky":true')),
      ownership: witness.ownership,
      asked: new Set(),
      runs: [],
      ended: false,
      // A crash whose recovery is cut off may or may not be counted, so there is an upper and a lower count.
      crashesSeen: 0,
      crashesRun: 0,
    });
  }

  #ended(call, box) {
    const witness = this.#witness;
    const [, status, text] = /\nStatus: (\w+)\nResult:\n(.*)/s.exec(box.contents);
    const run = call.runs.at(-1);
    call.ended = true;
    if (!call.valid || (run?.outcome?.status === status && run.outcome.text === text)) return;
    const mayHaveStarted = !call.gated || call.asked.has('approve');
    const mayNotRerun = call.name !== 'repeatable' || call.crashesSeen > MAX_CRASHES;
    const reasons = [
      witness.isPending('stop'),
      call.asked.has('cancel'),
      call.asked.has('deny') && !run,
      ['timed', 'gated'].includes(call.name) && run && witness.world.now >= run.at + TIMEOUT_MS,
      call.ownership < witness.ownership && mayHaveStarted && mayNotRerun,
    ];
    const explained = status === 'error' && reasons.some(Boolean);
    witness.require(explained, 'one result', `${call.label} got a result that nothing explains: ${text}`);
  }
}
