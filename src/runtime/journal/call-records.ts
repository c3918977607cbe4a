import { type StoredAttachment, writeAttachment } from '../../boxes/attachment.js';
import type { ChatBox } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { type ResultMetadata, readToolBox, type ToolOutcome } from '../../boxes/tool-boxes.js';
import type { BoxValue, Call } from '../../state/values.js';
import type { CallControl, Control } from '../../store/control.js';
import type { Environment } from '../shared/environment.js';
import type { Journal } from './journal.js';

// Everything here runs inside a step, and keeps the boxes of a call and its entry in the control record together.

export function findCall(control: Control, callId: ToolCallId): CallControl | undefined {
  return control.calls.find((call) => call.callId === callId);
}

export function callOf(history: readonly ChatBox[], { boxId, name }: CallControl): Call {
  const box = history[boxId - 1];
  const call = box && readToolBox(box);
  return { name, arguments: call?.kind === 'call' ? call.arguments : '' };
}

export interface Stage {
  readonly job: number;
  readonly since: number;
  readonly text: string;
  readonly values: readonly BoxValue[];
}

/** Appends a wave, and returns the calls that are to run. A malformed call gets its result here and now. */
export function recordStage(journal: Journal, env: Environment, { job, since, text, values }: Stage): CallControl[] {
  const before = journal.state.boxes().length;
  const prepared = journal.change((state) => state.prepareStage(job, text, values), since);
  const boxIds = new Map(
    journal.state
      .boxes()
      .slice(before)
      .map((box) => [readToolBox(box)?.callId, box.id]),
  );
  return prepared.flatMap(({ toolCallId: callId, name, disposition }) => {
    const call: CallControl = { callId, name, boxId: boxIds.get(callId) ?? 0, calledAt: env.clock.now(), crashes: 0 };
    const tool = env.toolbox.find(name);
    if (tool?.approval) call.gate = { kind: 'unchecked' };
    if (tool?.remote && env.store.cluster) call.remote = true;
    journal.control.calls.push(call);
    if (disposition.kind === 'external') return [call];
    const { message, metadata } = disposition.error;
    recordResult(journal, callId, { status: 'error', text: message, metadata, refused: true });
    return [];
  });
}

export interface CallResult extends ToolOutcome {
  readonly attachments?: readonly StoredAttachment[];
  readonly metadata?: ResultMetadata;
  /** The call was turned down before it started, which the model must hear at once. */
  readonly refused?: true;
}

/** The first result wins: this returns false, and does nothing, for a call that has one. */
export function recordResult(journal: Journal, callId: ToolCallId, result: CallResult): boolean {
  const { control } = journal;
  const ended = findCall(control, callId);
  if (!ended) return false;
  const { attachments = [], metadata } = result;
  for (const file of attachments) {
    journal.change((state) => state.accept({ kind: 'box', box: writeAttachment({ ...file, callId }) }));
  }
  journal.change((state) =>
    metadata ? state.acceptToolReturnV2(callId, result, metadata) : state.acceptToolReturn(callId, result),
  );
  control.calls = control.calls.filter((call) => call !== ended);
  journal.wakeups.callEnded(ended.boxId);
  if (result.refused) journal.wakeups.urgent();
  return true;
}

export function recordProgress(journal: Journal, callId: ToolCallId, message: string, wake: boolean): void {
  if (!findCall(journal.control, callId)) return;
  journal.change((state) => state.acceptToolMessage(callId, message, { wake }));
  if (wake) journal.wakeups.urgent();
}
