import type { ToolCallId } from '../boxes/call-id.js';
import type { ToolBox } from '../boxes/tool-boxes.js';
import type { Call, CallFile, WholeCall } from './call.js';
import type { Change } from './change.js';
import type { OpenCall } from './events.js';

type WritableCall = { -readonly [Key in keyof Call]: Call[Key] } & { progress: string[]; files: CallFile[] };
type ToolBoxOf<Kind> = Extract<ToolBox, { kind: Kind }>;

/** The calls of a view. The stream can say a thing about a call more than once, so each update is safe to repeat. */
export class CallTable {
  readonly all = new Map<ToolCallId, WritableCall>();
  /** The calls whose result is not in history yet. */
  readonly pending = new Set<WritableCall>();
  /** The number of each call's last Tool Message. A view that starts late holds fewer messages than that. */
  readonly #lastMessage = new Map<ToolCallId, number>();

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

  addFile(callId: ToolCallId, file: CallFile): Call {
    const call = this.#get(callId);
    call.files.push(file);
    return call;
  }

  setOutput(callId: ToolCallId, text: string): Change[] {
    const call = this.#get(callId);
    if (call.result) return [];
    call.output = text;
    return [{ type: 'output', call, text }];
  }

  dropOutputs(): void {
    for (const call of this.pending) delete call.output;
  }

  ask(callId: ToolCallId, name: string, input: string): Change[] {
    const call = this.#get(callId);
    if (call.result || call.approval?.arguments === input) return [];
    call.name ??= name;
    call.approval = { arguments: input };
    return [{ type: 'approval', call, arguments: input }];
  }

  end({ callId, status, text }: ToolBoxOf<'result'>, at: number): Change[] {
    const call = this.#get(callId);
    if (call.result) return [];
    call.result = { status, text, at };
    delete call.output;
    delete call.approval;
    return [{ type: 'ended', call, result: call.result }];
  }

  /** A result is in history, whose time replaces the estimate made while it was queued. */
  close({ callId, status, text }: ToolBoxOf<'result'>, at: number) {
    const call = this.#get(callId);
    call.result = { status, text, at };
    this.pending.delete(call);
    return { call, result: call.result };
  }

  /** Only a status tells that an approval is decided, or names a call that was made before the view starts. */
  followStatus(open: readonly OpenCall[]): void {
    for (const { callId, name, calledAt, approval } of open) {
      const call = this.#get(callId);
      call.name ??= name;
      call.startedAt ??= calledAt;
      if (!approval) delete call.approval;
    }
  }

  #get(callId: ToolCallId): WritableCall {
    const known = this.all.get(callId);
    if (known) return known;
    const call: WritableCall = { callId, progress: [], files: [] };
    this.all.set(callId, call);
    this.pending.add(call);
    return call;
  }
}
