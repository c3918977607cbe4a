import { MeanwhileError } from '../../base/errors.js';
import { type NewBox, USER_MESSAGE } from '../../boxes/box.js';
import { parseCallId, type ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { failed } from '../../tools/registry.js';
import { type CallResult, findCall, recordProgress, recordResult } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { noteUtcOffset } from '../turns/notes.js';
import type { Driver } from '../turns/turn-loop.js';
import { leaveStall, recordTurnEnd } from './takeover.js';

const TITLE_CHARS = 80;

/** Everything that can be asked of a conversation's owner. */
export type Command =
  | { readonly type: 'send'; readonly boxes: readonly NewBox[]; readonly key?: { name: string; digest: string } }
  | { readonly type: 'stop' | 'retry' }
  | { readonly type: 'cancel'; readonly callId: ToolCallId }
  | { readonly type: 'decide'; readonly callId: ToolCallId; readonly approved: boolean; readonly reason?: string }
  /** From a worker. */
  | { readonly type: 'progress'; readonly callId: ToolCallId; readonly message: string; readonly wake: boolean }
  | { readonly type: 'result'; readonly callId: ToolCallId; readonly result: CallResult };

export function titleOf(boxes: readonly NewBox[]): string {
  const first = boxes.find(({ type }) => type === USER_MESSAGE)?.contents ?? '';
  return first.trimStart().slice(0, TITLE_CHARS).replace(/\s+/g, ' ').toWellFormed();
}

/** Carries out a command, inside a step. Returns false if there was nothing to do. */
export async function obey(journal: Journal, driver: Driver, command: Command): Promise<boolean> {
  switch (command.type) {
    case 'send':
      return send(journal, command);
    case 'stop':
      return stop(journal, driver);
    case 'retry':
      if (!journal.control.stall && !journal.control.retry) return false;
      delete journal.control.retry;
      leaveStall(journal.control);
      return true;
    case 'cancel':
      requireCall(journal, command.callId);
      return recordResult(journal, command.callId, failed('Cancelled. It may have done a part of its work.'));
    case 'decide':
      return decide(journal, command);
    case 'progress':
      recordProgress(journal, command.callId, command.message, command.wake);
      return true;
    case 'result':
      return recordResult(journal, command.callId, command.result);
  }
}

export function keyConflict(key: string): MeanwhileError {
  return new MeanwhileError('key_conflict', `The key ${JSON.stringify(key)} was already used for another message.`);
}

async function send(journal: Journal, { boxes, key }: Extract<Command, { type: 'send' }>): Promise<boolean> {
  if (key) {
    const known = await journal.digestOf(key.name);
    if (known === key.digest) return false;
    if (known !== undefined) throw keyConflict(key.name);
    journal.addKey(key.name, key.digest);
  }
  noteUtcOffset(journal.control, journal.now());
  for (const box of boxes) journal.change((state) => state.accept({ kind: 'box', box }));
  journal.wakeups.message();
  journal.control.title ||= titleOf(boxes);
  leaveStall(journal.control);
  return true;
}

function stop(journal: Journal, driver: Driver): boolean {
  const { control } = journal;
  if (!control.owed && control.calls.length === 0) return false;
  driver.halt(new MeanwhileError('stopped', 'The conversation was stopped.'));
  for (const { callId } of control.calls) {
    recordResult(
      journal,
      callId,
      failed('Cancelled: the user stopped the conversation. It may have done a part of its work.'),
    );
  }
  leaveStall(control);
  control.owed = false;
  recordTurnEnd(control);
  delete control.retry;
  control.stoppedAt = journal.state.boxes().length;
  // The state still counts those results as triggers. Rebuilt with nothing owed, it does not.
  journal.recover();
  return true;
}

function decide(journal: Journal, { callId, approved, reason }: Extract<Command, { type: 'decide' }>): boolean {
  requireCall(journal, callId);
  const call = findCall(journal.control, callId);
  if (!call?.gate) return false;
  if (approved) delete call.gate;
  else recordResult(journal, callId, failed(`Approval was denied, so nothing ran.${reason ? ` ${reason}` : ''}`));
  return true;
}

function requireCall(journal: Journal, callId: ToolCallId): void {
  const made = (box: NewBox) => box.contents.includes(callId) && readToolBox(box)?.callId === callId;
  if (findCall(journal.control, callId) || (parseCallId(callId) && journal.state.boxes().findLast(made))) return;
  throw new MeanwhileError('not_found', `This conversation has no call ${JSON.stringify(callId)}.`);
}
