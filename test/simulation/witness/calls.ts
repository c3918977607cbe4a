import { callIdOf, toolNameOf } from '../base/boxes.js';
import { TIMEOUT_MS, TOOL_NAMES } from '../base/catalog.js';
import type { Rule } from '../base/rules.js';
import type { NewBox } from '../base/seam.js';
import type { Ledger } from './ledger.js';

const MAX_CRASHES = 3;
const BUILT_IN = ['read_history', 'cancel_call', 'check_calls'];

type Request = 'cancel' | 'approve' | 'deny';

/** One start of a tool. The tool itself notes its `outcome`. */
interface ToolRun {
  readonly signal: AbortSignal;
  readonly ownership: number;
  readonly at: number;
  outcome?: { readonly status: 'ok' | 'error'; readonly text: string };
}

interface Call {
  readonly name: string;
  readonly label: string;
  /** It names a simulated tool, with arguments that fit. */
  readonly valid: boolean;
  readonly needsApproval: boolean;
  /** The ownership under which it was stored. */
  readonly ownership: number;
  readonly asked: Set<Request>;
  readonly runs: ToolRun[];
  /** Its result is stored. */
  ended: boolean;
  /** The store has also told the runtime so. */
  knownEnded: boolean;
  /** A crash whose recovery is cut off may or may not be counted, so there is an upper and a lower count. */
  crashesAtMost: number;
  crashesAtLeast: number;
}

/** One call, one result: when a tool may start, and which result it may get. */
export class CallWitness {
  readonly #calls = new Map<string, Call>();
  readonly #ledger: Ledger;
  #recovering = false;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  open(): string[] {
    return [...this.#calls].flatMap(([callId, call]) => (call.ended ? [] : [callId]));
  }

  all(): string[] {
    return [...this.#calls.keys()];
  }

  /** Whether a call cannot run: it is malformed, or its tool or arguments are wrong. */
  mayBeRefused(callId: string): boolean {
    const call = this.#calls.get(callId);
    return call !== undefined && !call.valid && !BUILT_IN.includes(call.name);
  }

  /** Whether its result is certainly that refusal. A cancel can come first. */
  wasRefused(callId: string): boolean {
    return this.mayBeRefused(callId) && !this.#calls.get(callId)?.asked.has('cancel');
  }

  asked(callId: string, what: Request): void {
    this.#calls.get(callId)?.asked.add(what);
  }

  claimed(crashed: boolean): void {
    this.#recovering = crashed;
    this.acknowledged();
    if (crashed) for (const call of this.#calls.values()) call.crashesAtMost += 1;
  }

  /** The runtime now knows all that is stored. */
  acknowledged(): void {
    for (const call of this.#calls.values()) call.knownEnded = call.ended;
  }

  written(fresh: readonly NewBox[]): void {
    for (const call of this.#recovering ? this.#calls.values() : []) {
      // A crash counts against a call only if the owner that died had started it.
      if (call.runs.at(-1)?.ownership === this.#ledger.ownership - 1) call.crashesAtLeast += 1;
    }
    this.#recovering = false;
    for (const box of fresh) {
      if (box.type === 'Tool Call') this.#made(box);
      if (box.type !== 'Tool Message' && box.type !== 'Tool Result') continue;
      const call = this.#calls.get(callIdOf(box));
      this.#ledger.require(call?.ended === false, 'one result', `a ${box.type} came for a call that is not open.`);
      if (call && box.type === 'Tool Result') this.#ended(call, box);
    }
  }

  /** Codex is told that the native call that holds `tag` was accepted. */
  answered(tag: string): void {
    const stored = this.#ledger.history.some(({ contents }) => contents.includes(tag));
    this.#ledger.require(stored, 'stored first', `${tag} was acknowledged before it was stored.`);
  }

  launched(callId: string, signal: AbortSignal): ToolRun {
    const ledger = this.#ledger;
    const { world, ownership } = ledger;
    const call = this.#calls.get(callId);
    const run = { signal, ownership, at: world.now };
    ledger.require(call, 'stored first', 'a tool started before its call was stored.');
    if (!call) return run;
    const require = (holds: boolean, rule: Rule, problem: string) =>
      ledger.require(holds, rule, `${call.label} ${problem}.`);
    require(!call.knownEnded, 'one result', 'started after it had its result');
    if (call.needsApproval) {
      const undecided = ledger.control.calls.some((entry) => entry.callId === callId && entry.approval);
      require(call.asked.has('approve') && !undecided, 'approval', 'started with no stored approval');
    }
    const lastRun = call.runs.at(-1);
    if (lastRun) {
      require(call.name === 'repeatable' && lastRun.ownership < ownership, 'one result', 'ran twice');
      require(call.crashesAtLeast <= MAX_CRASHES, 'rerun', `ran again after ${call.crashesAtLeast} crashes`);
    }
    call.runs.push(run);
    const running = this.#running().length;
    require(running <= world.profile.limits.concurrentTools, 'limits', `made ${running} tools run at once`);
    return run;
  }

  /** Between steps, when the runtime has done all that it can. */
  check(): void {
    for (const call of this.#running()) {
      this.#ledger.require(!call.knownEnded, 'abort', `${call.label} has its result, and was not aborted.`);
    }
  }

  #running(): Call[] {
    const { ownership, cutOff } = this.#ledger;
    if (cutOff.has(ownership)) return [];
    const isLive = (run: ToolRun | undefined) => run?.ownership === ownership && !run.outcome && !run.signal.aborted;
    return [...this.#calls.values()].filter(({ runs }) => isLive(runs.at(-1)));
  }

  #made(box: NewBox): void {
    const ledger = this.#ledger;
    const name = toolNameOf(box);
    const callId = callIdOf(box);
    const inSequence = callId.endsWith(`/${this.#calls.size + 1}`);
    ledger.require(inSequence, 'history', `call ${callId} is out of sequence.`);
    this.#calls.set(callId, {
      name,
      label: `call ${this.#calls.size + 1} (${name})`,
      valid: TOOL_NAMES.some((known) => known === name) && box.contents.includes('"risky"'),
      needsApproval: name === 'gated' || (name === 'sometimesGated' && box.contents.includes('"risky":true')),
      ownership: ledger.ownership,
      asked: new Set(),
      runs: [],
      ended: false,
      knownEnded: false,
      crashesAtMost: 0,
      crashesAtLeast: 0,
    });
  }

  #ended(call: Call, box: NewBox): void {
    const ledger = this.#ledger;
    const [, status, text] = /\nStatus: (\w+)\nResult:\n(.*)/s.exec(box.contents) ?? [];
    const run = call.runs.at(-1);
    call.ended = true;
    if (!call.valid || (run?.outcome && run.outcome.status === status && run.outcome.text === text)) return;
    const mayHaveStarted = !call.needsApproval || call.asked.has('approve');
    const mayNotRerun = call.name !== 'repeatable' || call.crashesAtMost > MAX_CRASHES;
    const reasons = [
      ledger.isPending('stop'),
      call.asked.has('cancel'),
      call.asked.has('deny') && !run,
      ['timed', 'gated'].includes(call.name) && run && ledger.world.now >= run.at + TIMEOUT_MS,
      call.ownership < ledger.ownership && mayHaveStarted && mayNotRerun,
    ];
    const explained = status === 'error' && reasons.some(Boolean);
    ledger.require(explained, 'one result', `${call.label} got a result that nothing explains: ${text}`);
  }
}
