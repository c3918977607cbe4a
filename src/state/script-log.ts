import { type NewBox, SCRIPT_ATTACHMENT } from '../boxes/box.js';
import { type CallEnd, readCallEnd, type ScriptCounts } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import { hasScriptFormat, readScriptStart, type ScriptStart } from '../boxes/script-boxes.js';
import { omittedChars } from '../boxes/shortened.js';
import { readToolBox } from '../boxes/tool-boxes.js';
import type { ScriptStep, ToolBox, ToolOutcome } from '../boxes/tool-fields.js';
import type { Call } from './values.js';

/** A call or a timer of a script. */
export interface LoggedCall extends Call {
  readonly callId: ToolCallId;
  readonly step: ScriptStep;
  readonly script: ScriptLog;
  /** How many results the script had when this was stored. */
  readonly after: number;
  result?: LoggedResult;
}

export interface LoggedResult extends ToolOutcome {
  readonly call: LoggedCall;
  readonly end: CallEnd;
  readonly attachments: readonly NewBox[];
  /** The size of all its texts, also those that are stored apart. */
  readonly chars: number;
}

/** What history and the inbox hold of one script. */
export interface ScriptLog {
  readonly start: ScriptStart;
  /** By their index. */
  readonly calls: Map<number, LoggedCall>;
  readonly open: Set<LoggedCall>;
  /** In the order of delivery. */
  readonly results: LoggedResult[];
  counts: ScriptCounts;
  /** The size of its calls' inputs and results. */
  chars: number;
  /** The script that it reuses, and the one that reuses it. */
  readonly earlier?: ScriptLog;
  later?: ScriptLog;
}

/** An index of the script boxes of a valid history, which it is given in order. */
export class ScriptLogs {
  readonly #scripts = new Map<ToolCallId, ScriptLog>();
  readonly #open = new Map<ToolCallId, LoggedCall>();
  readonly #kept: (text: string) => string;
  /** A call's attachments come just before its result. */
  #attachments: NewBox[] = [];

  /** `kept` gives what to keep of each input and result. */
  constructor(kept = (text: string) => text) {
    this.#kept = kept;
  }

  of(script: ToolCallId): ScriptLog | undefined {
    return this.#scripts.get(script);
  }

  /** A call of a script, until it has its result. */
  openCall(callId: ToolCallId): LoggedCall | undefined {
    return this.#open.get(callId);
  }

  /** Ignores every box that is not a script's. */
  add(box: NewBox, tool: ToolBox | undefined = hasScriptFormat(box) ? readToolBox(box) : undefined): void {
    if (box.type === SCRIPT_ATTACHMENT) this.#attachments.push(box);
    else if (tool?.kind === 'call') this.#addCall(tool);
    else if (tool?.kind === 'result') this.#addResult(tool);
    else this.#addStart(readScriptStart(box));
  }

  #addStart(start: ScriptStart | undefined): void {
    if (!start) return;
    const earlier = start.reuse === undefined ? undefined : this.#scripts.get(start.reuse);
    const counts = { calls: 0, done: 0, failed: 0 };
    const script = { start, earlier, counts, calls: new Map(), open: new Set<LoggedCall>(), results: [], chars: 0 };
    if (earlier) earlier.later = script;
    this.#scripts.set(start.callId, script);
  }

  #addCall({ callId, parent = '', name, arguments: text, step }: Extract<ToolBox, { kind: 'call' }>): void {
    const script = this.#scripts.get(parent);
    if (!script || !step) return;
    const call = { callId, name, arguments: this.#kept(text), step, script, after: script.results.length };
    this.#open.set(callId, call);
    script.calls.set(step.index, call);
    script.open.add(call);
    script.chars += text.length;
    if (!step.timer) script.counts = { ...script.counts, calls: script.counts.calls + 1 };
  }

  #addResult(tool: Extract<ToolBox, { kind: 'result' }>): void {
    const call = this.#open.get(tool.callId);
    if (!call) return;
    const { script } = call;
    const end = readCallEnd(tool);
    const { status, text, apart } = tool;
    const attachments = this.#attachments;
    const chars = attachments.reduce(
      (sum, box) => sum + box.contents.length + omittedChars(box),
      (apart ? apart.textChars + apart.valueChars : text.length) + (end.value?.length ?? 0),
    );
    call.result = { call, status, text: this.#kept(text), apart, end, attachments, chars };
    script.results.push(call.result);
    script.open.delete(call);
    script.chars += chars;
    this.#open.delete(call.callId);
    this.#attachments = [];
    const count = status === 'ok' ? 'done' : 'failed';
    if (!call.step.timer) script.counts = { ...script.counts, [count]: script.counts[count] + 1 };
  }
}

/** The scripts that this one reuses, directly or through another, oldest first. */
export function earlierScripts(script: ScriptLog): ScriptLog[] {
  const scripts: ScriptLog[] = [];
  for (let each = script.earlier; each; each = each.earlier) scripts.unshift(each);
  return scripts;
}

/** The calls that really ran and succeeded in the scripts that this one reuses, and that it has not reused yet. */
export function unreusedSuccesses(script: ScriptLog): LoggedResult[] {
  const reused = new Set(script.results.map(({ end }) => end.reused));
  return earlierScripts(script)
    .flatMap(({ calls }) => [...calls.values()].flatMap(({ result }) => result ?? []))
    .filter(({ call, status, end }) => status === 'ok' && !end.reused && !reused.has(call.callId));
}

/** Whether the call started, and may have done its work although the script got no result from it. */
export function isInDoubt({ call, end: { ending, neverStarted, dropped } }: LoggedResult): boolean {
  if (call.step.timer || neverStarted) return false;
  return dropped === true || (ending !== 'done' && ending !== 'failed' && ending !== 'denied');
}
