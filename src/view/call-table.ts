import { type ApprovalRequest, requestOf } from '../boxes/approval.js';
import { readCallEnd } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { Question } from '../boxes/question.js';
import type { ScriptStart } from '../boxes/script-boxes.js';
import type { ToolBox } from '../boxes/tool-fields.js';
import type { Call, CallFile, CallResult, WholeCall } from './call.js';
import type { Change } from './change.js';
import type { Asker, ConversationEvent, OpenCall } from './events.js';
import { ScriptTally } from './script-tally.js';

type WritableCall = { -readonly [Key in keyof Call]: Call[Key] } & { progress: string[]; files: CallFile[] };
type ToolBoxOf<Kind> = Extract<ToolBox, { kind: Kind }>;

/** What an event can say of who made a call. */
type Origin = Pick<Call, 'callId' | 'conversationId' | 'parent'> & { readonly scriptBoxId?: number };

const byNumber = new Intl.Collator('en', { numeric: true });

/** The calls of a view. The stream can report the same fact more than once, so each update is safe to repeat. */
export class CallTable {
  readonly all = new Map<ToolCallId, WritableCall>();
  /** The model's calls whose result is not in history yet. */
  readonly #pending = new Set<WritableCall>();
  /** The open calls of scripts that need showing by themselves: they wait for a person, or their script has ended. */
  readonly #ofScripts = new Set<WritableCall>();
  readonly #ofChildren = new Set<WritableCall>();
  /** The calls that have asked a person since the last status. */
  readonly #asked = new Set<ToolCallId>();
  /** The number of each call's last Tool Message. A view that starts late holds fewer messages than that. */
  readonly #lastMessage = new Map<ToolCallId, number>();
  /** The box of each result that is in history. */
  readonly #resultBoxes = new Map<ToolCallId, number>();
  readonly #tallies = new Map<ToolCallId, ScriptTally>();

  /** The calls of scripts and children are sorted, because the order in which a view hears of them depends on its stream. */
  get pending(): ReadonlySet<Call> {
    if (this.#ofChildren.size + this.#ofScripts.size === 0) return this.#pending;
    const sorted = (calls: ReadonlySet<Call>) => [...calls].sort((a, b) => byNumber.compare(a.callId, b.callId));
    return new Set([...this.#pending, ...sorted(this.#ofScripts), ...sorted(this.#ofChildren)]);
  }

  start(box: ToolBoxOf<'call'>, startedAt: number): WholeCall {
    const { name, arguments: input, step } = box;
    const call = Object.assign(this.#get(box), { name, arguments: input, startedAt }, step?.timer && { timer: true });
    if (call.result) this.#place(call);
    return call;
  }

  startScript({ callId, code }: ScriptStart): void {
    this.#tallyOf(callId).script.code = code;
  }

  addProgress(box: ToolBoxOf<'message'>): Change[] {
    const { callId, index, message, forModel = true } = box;
    if (index <= (this.#lastMessage.get(callId) ?? 0)) return [];
    this.#lastMessage.set(callId, index);
    const call = this.#get(box);
    call.progress.push(message);
    return forModel ? [{ type: 'progress', call, text: message }] : [];
  }

  /** Takes the Tool Message before the first one that the call has. */
  addEarlierProgress(box: ToolBoxOf<'message'>): void {
    const { callId, index, message } = box;
    if (!this.#lastMessage.has(callId)) this.#lastMessage.set(callId, index);
    this.#get(box).progress.unshift(message);
  }

  /** Adds a file to the call that returned it. A box after the call's result is a copy, which a script has shown or reused. */
  addFile(callId: ToolCallId, file: CallFile): Call {
    const call = this.#record(callId);
    if (file.boxId > (this.#resultBoxes.get(callId) ?? file.boxId)) return call;
    if (file.boxId < (call.files[0]?.boxId ?? 0)) call.files.unshift(file);
    else call.files.push(file);
    return call;
  }

  setOutput(callId: ToolCallId, text: string): Change[] {
    const call = this.#get({ callId });
    if (call.result) return [];
    call.output = text;
    return call.parent === undefined ? [{ type: 'output', call, text }] : [];
  }

  dropOutputs(): void {
    for (const call of this.#pending) delete call.output;
    for (const { script } of this.#tallies.values())
      for (const { callId } of script.open) delete this.#record(callId).output;
  }

  ask(event: Extract<ConversationEvent, { type: 'approval' | 'question' }>): Change[] {
    this.#asked.add(event.callId);
    return event.type === 'approval' ? this.#setApproval(event, event) : this.#setQuestion(event, event.question);
  }

  end(box: ToolBoxOf<'result'>, at: number): Change[] {
    const call = this.#get(box);
    if (call.result) return [];
    call.result = resultOf(box, at);
    delete call.output;
    delete call.approval;
    delete call.question;
    delete call.approved;
    delete call.delayed;
    delete call.deferred;
    delete call.terminal;
    setChild(call, call.result.child);
    this.#place(call);
    if (call.result.script) this.#tallyOf(call.callId).report(call.result.script);
    if (call.script) this.#endScript(this.#tallyOf(call.callId));
    if (box.parent !== undefined && box.forModel) this.#tallyOf(box.parent).countLate(call);
    return box.forModel === false ? [] : [{ type: 'ended', call, result: call.result }];
  }

  /** Takes a result that has entered history. The box's time replaces the time at which the result was queued. */
  close(box: ToolBoxOf<'result'>, boxId: number, at: number) {
    const call = this.#get(box);
    call.result = resultOf(box, at);
    this.#resultBoxes.set(call.callId, boxId);
    // Earlier pages bring a file's copies before this box.
    while ((call.files.at(-1)?.boxId ?? 0) > boxId) call.files.pop();
    this.#pending.delete(call);
    return { call, result: call.result };
  }

  /**
   * Updates the `touched` calls from the list of a new status. Only a status tells that an approval is decided or that a
   * call is deferred. Calls that have just asked are checked too: one that was decided at once is in no status change.
   */
  followStatus(listed: ReadonlyMap<ToolCallId, OpenCall>, touched: readonly ToolCallId[]): Change[] {
    const callIds = [...touched, ...this.#asked];
    this.#asked.clear();
    return callIds.flatMap((callId) => {
      const open = listed.get(callId);
      if (open?.parent !== undefined && open.conversationId === undefined && !listed.has(open.parent))
        this.#endScript(this.#tallyOf(open.parent));
      if (open) return this.#follow(open);
      const call = this.all.get(callId);
      if (call && this.#ofChildren.delete(call)) {
        this.all.delete(callId);
        delete call.approval;
        delete call.question;
      }
      return [];
    });
  }

  #follow(open: OpenCall): Change[] {
    const { callId, name, boxId, calledAt, approval, question, approved, deferred, timer, script } = open;
    const call = this.#get({ ...open, scriptBoxId: boxId });
    if (timer) call.timer = timer;
    call.name ??= name;
    call.startedAt ??= calledAt;
    if (call.result) return [];
    if (approved) call.approved = approved;
    else delete call.approved;
    if (open.terminal) call.terminal = open.terminal;
    else delete call.terminal;
    if (open.delayed) call.delayed = open.delayed;
    else delete call.delayed;
    const { dueAt, childDecisions } = deferred ?? {};
    if (deferred) call.deferred = { ...(dueAt !== undefined && { dueAt }), ...(childDecisions && { childDecisions }) };
    setChild(call, deferred?.child);
    if (!approval) delete call.approval;
    if (!question) delete call.question;
    if (approval) return this.#setApproval({ callId, name }, approval);
    if (question) return this.#setQuestion({ callId, name }, question);
    this.#place(call);
    return script && this.#tallyOf(callId).report(script) ? [{ type: 'script', call }] : [];
  }

  #setApproval(asker: Asker, request: ApprovalRequest): Change[] {
    const call = this.#get(asker);
    const isKnown = call.approval?.arguments === request.arguments && call.approval.repeat === request.repeat;
    if (call.result || isKnown) return [];
    call.name ??= asker.name;
    call.approval = requestOf(request);
    this.#place(call);
    return [{ type: 'approval', call, arguments: request.arguments }];
  }

  #setQuestion(asker: Asker, question: Question): Change[] {
    const call = this.#get(asker);
    if (call.result || (call.question && call.question.repeat === question.repeat)) return [];
    call.name ??= asker.name;
    call.question = question;
    this.#place(call);
    return [{ type: 'question', call, question }];
  }

  #tallyOf(callId: ToolCallId): ScriptTally {
    let tally = this.#tallies.get(callId);
    if (!tally) {
      tally = new ScriptTally();
      this.#tallies.set(callId, tally);
      this.#record(callId).script = tally.script;
    }
    return tally;
  }

  #endScript(tally: ScriptTally): void {
    if (tally.hasEnded) return;
    tally.hasEnded = true;
    for (const call of tally.script.open) this.#place(this.#record(call.callId));
  }

  /** Puts a script's call into the sets in which it now belongs. */
  #place(call: WritableCall): void {
    const tally = call.conversationId === undefined ? this.#tallies.get(call.parent ?? '') : undefined;
    if (call.result) tally?.end(call);
    if (tally && !call.result && (call.approval || call.question || call.terminal?.prompt || tally.hasEnded))
      this.#ofScripts.add(call);
    else this.#ofScripts.delete(call);
  }

  /** The call that an event is about, which is pending unless its result is in history. */
  #get({ callId, conversationId, parent, scriptBoxId }: Origin): WritableCall {
    const call = this.#record(callId);
    if (conversationId !== undefined) {
      Object.assign(call, { conversationId }, parent !== undefined && { parent });
      this.#ofChildren.add(call);
    } else if (parent !== undefined) {
      const tally = this.#tallyOf(parent);
      if (scriptBoxId !== undefined) tally.script.boxId = scriptBoxId;
      // An output does not say whether a script made its call, so that can be learnt later.
      if (call.parent === undefined) tally.add(call);
      call.parent = parent;
      this.#pending.delete(call);
      this.#place(call);
    } else if (call.parent === undefined && call.conversationId === undefined && !this.#resultBoxes.has(callId)) {
      this.#pending.add(call);
    }
    return call;
  }

  /** A call that something refers to. It may have ended before the view's first box. */
  #record(callId: ToolCallId): WritableCall {
    let call = this.all.get(callId);
    if (!call) {
      call = { callId, progress: [], files: [] };
      this.all.set(callId, call);
    }
    return call;
  }
}

function resultOf(box: ToolBoxOf<'result'>, at: number): CallResult {
  return { ...readCallEnd(box), status: box.status, text: box.text, at };
}

function setChild(call: WritableCall, child: string | undefined): void {
  if (child === undefined) delete call.child;
  else call.child = child;
}
