import { readToolBox } from '../boxes/tool-boxes.js';
import type { Call, CallResult } from './call.js';
import type { Change } from './change.js';
import type { ConversationView } from './conversation-view.js';
import type { ConversationEvent } from './events.js';

/** How many of one script's calls may show by themselves because they notify the model or outlive the script. */
const UNFOLDED_CALLS = 20;

export type FoldedChange =
  | Change
  /** A call that is folded into `script` has ended. */
  | { readonly type: 'step'; readonly call: Call; readonly result: CallResult; readonly script: Call }
  /** From now on, no further call of this script shows by itself, except to ask a person. */
  | { readonly type: 'overflow'; readonly script: Call };

/**
 * A view's changes for a screen that cannot take back what it has shown, and so must not show thousands of calls.
 * A script's requests for approval come one at a time for each tool, and whatever its calls do is a `script` change.
 */
export class ScriptFolding {
  readonly #view: ConversationView;
  /** The undecided calls of each script and tool, oldest first. */
  readonly #queues = new Map<string, Set<Call>>();
  readonly #presented = new WeakSet<Call>();
  readonly #ended = new WeakSet<Call>();
  readonly #unfolded = new WeakMap<Call, Set<Call>>();
  readonly #overflowed = new WeakSet<Call>();

  constructor(view: ConversationView) {
    this.#view = view;
  }

  /** Takes the place of the view's own `apply`. */
  apply(event: ConversationEvent): FoldedChange[] {
    if (event.type === 'reset') this.#queues.clear();
    const changes = this.#view.apply(event).flatMap((change) => this.#fold(change));
    const isStatus = event.type === 'status' || event.type === 'statusChange';
    return changes.concat(isStatus ? this.#nextRequests() : this.#insideScript(event));
  }

  #fold(change: Change): FoldedChange[] {
    const call = callOf(change);
    if (call?.parent === undefined || change.type === 'question') return [change];
    if (change.type === 'approval') {
      const key = requestGroup(call);
      this.#queues.set(key, (this.#queues.get(key) ?? new Set<Call>()).add(call));
      this.#presented.delete(call);
      return [];
    }
    const script = this.#view.calls.get(call.parent);
    if (!script) return [change];
    const unfolded = this.#unfolded.get(script) ?? new Set();
    this.#unfolded.set(script, unfolded);
    if (unfolded.size < UNFOLDED_CALLS) unfolded.add(call);
    if (unfolded.has(call)) {
      if (change.type === 'ended') this.#ended.add(call);
      return [change];
    }
    if (this.#overflowed.has(script)) return [];
    this.#overflowed.add(script);
    return [{ type: 'overflow', script }];
  }

  /** Only a status tells that a request has been decided. */
  #nextRequests(): Change[] {
    const changes: Change[] = [];
    for (const [key, queue] of this.#queues) {
      for (const call of queue) {
        if (call.approval) {
          if (!this.#presented.has(call)) changes.push({ type: 'approval', call, arguments: call.approval.arguments });
          this.#presented.add(call);
          break;
        }
        queue.delete(call);
      }
      if (queue.size === 0) this.#queues.delete(key);
    }
    return changes;
  }

  #insideScript(event: ConversationEvent): FoldedChange[] {
    const callId = 'box' in event ? readToolBox(event.box)?.callId : 'callId' in event ? event.callId : undefined;
    const call = this.#view.calls.get(callId ?? '');
    const script = this.#view.calls.get(call?.parent ?? '');
    if (!call || !script) return [];
    const moved: Change[] = script.result ? [] : [{ type: 'script', call: script }];
    // A call that has asked for approval shows by itself, so its output has a place to go.
    const isOutput = event.type === 'output' || event.type === 'outputChange';
    if (isOutput && call.output !== undefined && this.#presented.has(call))
      moved.push({ type: 'output', call, text: call.output });
    if (!call.result || this.#ended.has(call)) return moved;
    this.#ended.add(call);
    return [{ type: 'step', call, result: call.result, script }, ...moved];
  }
}

/** The same for the calls that one decision with `all` covers. A call that no script made is in a group of its own. */
export function requestGroup({ callId, parent, name }: Pick<Call, 'callId' | 'parent' | 'name'>): string {
  return parent === undefined ? callId : `${parent} ${name}`;
}

/** A picture that a script shows the model is left alone, since a limit bounds their number. */
function callOf(change: Change): Call | undefined {
  if (change.type === 'entry') return change.entry.kind === 'result' ? change.entry.call : undefined;
  return 'call' in change ? change.call : undefined;
}
