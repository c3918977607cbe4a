import { writeAttachment } from '../../boxes/attachment.js';
import type { NewBox } from '../../boxes/box.js';
import { writeCallEnd } from '../../boxes/call-end.js';
import { writeToolBox } from '../../boxes/tool-boxes.js';
import type { CallControl } from '../../domain/control.js';
import type { Command } from '../actor/commands.js';
import { type CallResult, callEndOf } from '../journal/call-records.js';

/**
 * The messages and results that an owner will add to history when it collects these commands. A call that one of them
 * cancels gets no box here, and is closed in the copy like any other open call.
 */
export function boxesOfPosted(commands: readonly Command[], calls: readonly CallControl[]): NewBox[] {
  const open = new Map(calls.map((call) => [call.callId, call]));
  const deferred = new Set(calls.filter(({ phase }) => phase.kind === 'parked').map(({ callId }) => callId));
  return commands.flatMap((command) => {
    if (command.type === 'send') return command.boxes;
    if (command.type === 'stop' && command.calls !== false) open.clear();
    if (command.type === 'cancel') open.delete(command.callId);
    if (command.type === 'defer') deferred.add(command.callId);
    const endsCall = command.type === 'result' || (command.type === 'resolve' && deferred.has(command.callId));
    const call = endsCall && open.get(command.callId);
    if (!call) return [];
    open.delete(call.callId);
    return boxesOfResult(call, command.result);
  });
}

function boxesOfResult(call: CallControl, result: CallResult): NewBox[] {
  const { callId, boxId: callBoxId } = call;
  const { status, text, attachments = [], metadata = writeCallEnd(callEndOf(call, result)) } = result;
  return [
    ...attachments.map((file) => writeAttachment({ ...file, callId })),
    writeToolBox({ kind: 'result', callId, callBoxId, status, text, metadata }),
  ];
}
