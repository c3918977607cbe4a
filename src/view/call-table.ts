import { readCallEnd } from '../boxes/call-end.js';
import type { ToolCallId } from '../boxes/call-id.js';
import type { ToolBox } from '../boxes/tool-boxes.js';
import type { Call, CallFile, CallResult, WholeCall } from './call.js';
import type { Change } from './change.js';
import type { ConversationEvent, OpenCall } from './events.js';

type WritableCall = { -readonly [Key in keyof Call]: Call[Key] } & { progress: string[]; files: CallFile[] };
type ToolBoxOf<Kind> = Extract<ToolBox, { kind: Kind }>;
type Approval = Omit<Extract<ConversationEvent, { type: 'approval' }>, 'type'>;

/** The calls of a view. The stream can report the same fact more than once, so each update is safe to repeat. */
export class CallTable {
  readonly all = new Map<ToolCallId, WritableCall>();
  /** The conversation's own calls whose result is not in history yet. */
  readonly #pending = new Set<WritableCall>();
  readonly #ofChildren = new Set<WritableCall>();
  /** The calls that have asked for approval since the last status. */
  readonly #asked = new Set<ToolCallId>();
  /** The number of each call's last Tool Message. A view that starts late holds fewer messages than that. */
  readonly #lastMessage = new Map<ToolCallId, number>();

  /** Children's calls come last and are sorted, because the order in which a view hears of them depends on its stream. */
  get pending(): ReadonlySet<Call> {
    if (this.#ofChildren.size === 0) return this.#pending;
    const ofChildren = [...this.#ofChildren].sort((a, b) => a.callId.localeCompare(b.callId, 'en', { numeric: true }));
    return new Set([...this.#pending, ...ofChildren]);
  }

  start({ callId, name, arguments: input }: ToolBoxOf<'call'>, startedAt: number): WholeCall {
    return Object.assign(this.#get(callId), { name, arguments: input, startedAt });
  }

  addProgress({ callId, index, message }: ToolBoxOf<'message'>): Change[] {
    if (index <= (this.#lastMessage.get(callId) ?? 0)) return [];
    this.#lastMessage.set(callId, index);
    const call = this.#get(callId);
    call.progress.push(message);
    return [{ type: 'progress', call, text: message }];
  }

  /** Takes the Tool Message before the first one that the call has. */
  addEarlierProgress({ callId, index, message }: ToolBoxOf<'message'>): void {
    if (!this.#lastMessage.has(callId)) this.#lastMessage.set(callId, index);
    this.#get(callId).progress.unshift(message);
  }

  addFile(callId: ToolCallId, file: CallFile): Call {
    const call = this.#get(callId);
    if (file.boxId < (call.files[0]?.boxId ?? 0)) call.files.unshift(file);
    else call.files.push(file);
    return call;
  }

  setOutput(callId: ToolCallId, text: string): Change[] {
    const call = this.#get(callId);
    if (call.result) return [];
    call.output = text;
    return [{ type: 'output', call, text }];
  }

  dropOutputs(): void {
    for (const call of this.#pending) delete call.output;
  }

  ask(approval: Approval): Change[] {
    this.#asked.add(approval.callId);
    return this.#setApproval(approval);
  }

  end(box: ToolBoxOf<'result'>, at: number): Change[] {
    const call = this.#get(box.callId);
    if (call.result) return [];
    call.result = resultOf(box, at);
    delete call.output;
    delete call.approval;
    delete call.approved;
    delete call.deferred;
    setChild(call, call.result.child);
    return [{ type: 'ended', call, result: call.result }];
  }

  /** Takes a result that has entered history. The box's time replaces the time at which the result was queued. */
  close(box: ToolBoxOf<'result'>, at: number) {
    const call = this.#get(box.callId);
    call.result = resultOf(box, at);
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
      if (open) return this.#follow(open);
      const call = this.all.get(callId);
      if (call && this.#ofChildren.delete(call)) {
        this.all.delete(callId);
        delete call.approval;
      }
      return [];
    });
  }

  #follow({ callId, name, calledAt, approval, approved, deferred, conversationId }: OpenCall): Change[] {
    const call = this.#get(callId, conversationId);
    call.name ??= name;
    call.startedAt ??= calledAt;
    if (call.result) return [];
    if (approved) call.approved = approved;
    if (deferred) call.deferred = deferred.dueAt === undefined ? {} : { dueAt: deferred.dueAt };
    setChild(call, deferred?.child);
    if (approval) return this.#setApproval({ callId, name, ...approval });
    delete call.approval;
    return [];
  }

  #setApproval({ callId, name, arguments: input, preview, conversationId }: Approval): Change[] {
    const call = this.#get(callId, conversationId);
    if (call.result || call.approval?.arguments === input) return [];
    call.name ??= name;
    call.approval = { arguments: input, ...(preview && { preview }) };
    return [{ type: 'approval', call, arguments: input }];
  }

  #get(callId: ToolCallId, conversationId?: string): WritableCall {
    const known = this.all.get(callId);
    if (known) return known;
    const isOwn = conversationId === undefined;
    const call: WritableCall = { callId, progress: [], files: [], ...(!isOwn && { conversationId }) };
    this.all.set(callId, call);
    (isOwn ? this.#pending : this.#ofChildren).add(call);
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
