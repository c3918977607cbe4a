import { MeanwhileError } from '../../base/errors.js';
import { type NewBox, USER_MESSAGE } from '../../boxes/box.js';
import type { Decision } from '../../boxes/call-end.js';
import { parseCallId, type ToolCallId } from '../../boxes/call-id.js';
import type { ToolOutcome } from '../../boxes/tool-boxes.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import type { ForwardedApproval } from '../../domain/control.js';
import { findCall } from '../../domain/control.js';
import type { Files } from '../../domain/files.js';
import { positionKey, withdrawnKey } from '../../domain/keys.js';
import type { SettingsUpdate } from '../../interface/options.js';
import { failed } from '../../tools/outcome.js';
import type { Agent } from '../agents/agent.js';
import { recordChildChange } from '../calls/child-link.js';
import type { Deferral } from '../journal/call-records.js';
import { type CallResult, recordDeferral, recordProgress, recordResult, refusal } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import type { TurnLoop } from '../turns/turn-loop.js';

const TITLE_CHARS = 80;

type OnCall<Type, Fields = unknown> = { readonly type: Type; readonly callId: ToolCallId } & Fields;

/** Everything that can be asked of a conversation's owner. */
export type Command =
  | {
      readonly type: 'send';
      readonly boxes: readonly NewBox[];
      /** The pictures that `boxes` refer to. Those of a posted command are in the store already. */
      readonly files?: Files;
      /** A posted command has no `digest`, because its key was checked and stored when it was posted. */
      readonly key?: { readonly name: string; readonly digest?: string };
      /** For a child's task: the parent's call that waits for the answer. */
      readonly reportTo?: ToolCallId;
    }
  | { readonly type: 'stop'; readonly calls?: boolean }
  | { readonly type: 'retry' }
  | { readonly type: 'update'; readonly settings: SettingsUpdate }
  | OnCall<'cancel'>
  | OnCall<'decide', Decision>
  | OnCall<'resolve', { readonly result: ToolOutcome }>
  // From a worker.
  | OnCall<'progress', { readonly message: string; readonly wake: boolean }>
  | OnCall<'defer', { readonly deferral: Deferral }>
  // From a worker or a child.
  | OnCall<'result', { readonly result: CallResult }>
  // From a child.
  | OnCall<'approvals', { readonly approvals: readonly ForwardedApproval[] }>
  // From a parent: its call has ended, so the task that it gave is to stop.
  | OnCall<'withdraw'>;

/** The parts of an actor that commands work on. */
export interface CommandTarget {
  readonly agent: Agent;
  readonly journal: Journal;
  readonly turns: TurnLoop;
  readKey(key: string): Promise<string | undefined>;
  readParentKey(key: string): Promise<string | undefined>;
}

export const STOPPED = 'Cancelled: the user stopped the conversation. It may have done a part of its work.';

export function titleOf(boxes: readonly NewBox[]): string {
  const first = boxes.find(({ type }) => type === USER_MESSAGE)?.contents ?? '';
  return first.trimStart().slice(0, TITLE_CHARS).replace(/\s+/g, ' ').toWellFormed();
}

/** Carries out a command, inside a step. Returns false if there was nothing to do. */
export async function applyCommand(target: CommandTarget, command: Command): Promise<boolean> {
  const { journal } = target;
  switch (command.type) {
    case 'send':
      return send(target, command);
    case 'stop':
      return stop(target, command.calls !== false);
    case 'retry':
      if (!journal.control.stall && !journal.control.retry) return false;
      journal.record.retryRequested();
      return true;
    case 'cancel':
      requireCall(journal, command.callId);
      return recordResult(journal, command.callId, {
        ...refusal('Cancelled. It may have done a part of its work.'),
        ending: 'cancelled',
      });
    case 'decide':
      return decide(target, command);
    case 'progress':
      recordProgress(journal, command.callId, command.message, command.wake);
      return true;
    case 'result':
      return recordResult(journal, command.callId, command.result);
    case 'update':
      return update(journal, command.settings);
    case 'resolve':
      return resolve(journal, command);
    case 'defer':
      return recordDeferral(journal, command.callId, command.deferral);
    case 'approvals':
      return recordChildChange(journal, command.callId, { approvals: command.approvals });
    case 'withdraw':
      if (journal.control.reportTo?.callId !== command.callId) return false;
      journal.record.reported(command.callId);
      return stop(target, true);
    default:
      throw unknownCommand(command);
  }
}

export function keyConflict(key: string): MeanwhileError {
  return new MeanwhileError('key_conflict', `The key ${JSON.stringify(key)} was already used for another message.`);
}

/** Only a node of a later release can send one. */
function unknownCommand({ type }: { type: string }): MeanwhileError {
  const problem = `The node that owns this conversation does not know the command ${JSON.stringify(type)}`;
  return new MeanwhileError('unknown_command', `${problem}, so nothing changed. Upgrade every node, then try again.`);
}

async function send(
  { journal, readKey, readParentKey }: CommandTarget,
  { boxes, files, key, reportTo }: Extract<Command, { type: 'send' }>,
): Promise<boolean> {
  // A parent's owner that froze past its lease can hand over a task after the next owner has withdrawn it.
  if (reportTo && (await readParentKey(withdrawnKey(reportTo))) !== undefined) return false;
  if (key?.digest) {
    const known = journal.unstoredKey(key.name) ?? (await readKey(key.name));
    if (known === key.digest) return false;
    if (known !== undefined) throw keyConflict(key.name);
    journal.addKey(key.name, key.digest);
  }
  if (key) journal.addKey(positionKey(key.name), `${journal.state.boxes().length}`);
  journal.record.messageArrived(titleOf(boxes), journal.now());
  if (reportTo) journal.record.taskArrived(reportTo, journal.state.boxes().length);
  if (files) journal.addFiles(files);
  for (const box of boxes) journal.accept(box);
  return true;
}

function stop({ journal, turns }: CommandTarget, endsCalls: boolean): boolean {
  const { owed, calls } = journal.control;
  if (!owed && calls.length === 0) return false;
  turns.halt(new MeanwhileError('stopped', 'The conversation was stopped.'));
  for (const { callId } of endsCalls ? calls : [])
    recordResult(journal, callId, { ...failed(STOPPED), ending: 'stopped' });
  journal.record.stopped(journal.state.boxes().length);
  // Those results have scheduled a model request in the state. Rebuilding the state cancels that request.
  journal.recover();
  return true;
}

function decide({ journal, agent }: CommandTarget, command: Extract<Command, { type: 'decide' }>): boolean {
  const { type: _type, callId, ...decision } = command;
  requireCall(journal, callId);
  const call = findCall(journal.control, callId);
  // A viewer can see the Tool Call, and decide, a moment before the approval is asked for.
  const early = call?.phase.kind === 'checking' && !call.decision && agent.tools.find(call.name)?.approval;
  if (call?.phase.kind !== 'awaitingApproval' && !early) return false;
  const denial = `Approval was denied, so nothing ran.${decision.reason ? ` ${decision.reason}` : ''}`;
  if (decision.approved) journal.record.callApproved(callId, decision);
  else recordResult(journal, callId, { ...refusal(denial), ending: 'denied', decision });
  return true;
}

function update(journal: Journal, changes: SettingsUpdate): boolean {
  const given = Object.entries(changes).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, value ?? undefined]],
  );
  if (given.length > 0) journal.record.settingsChanged({ ...journal.control.settings, ...Object.fromEntries(given) });
  return given.length > 0;
}

function resolve(journal: Journal, { callId, result }: Extract<Command, { type: 'resolve' }>): boolean {
  requireCall(journal, callId);
  const call = findCall(journal.control, callId);
  if (call && call.phase.kind !== 'parked') {
    throw new MeanwhileError(
      'invalid_state',
      `The call ${callId} is not deferred, so only its tool can give it a result.`,
    );
  }
  if (call) journal.record.callResolved();
  return recordResult(journal, callId, result);
}

function requireCall(journal: Journal, callId: ToolCallId): void {
  const made = (box: NewBox) => box.contents.includes(callId) && readToolBox(box)?.callId === callId;
  if (findCall(journal.control, callId) || (parseCallId(callId) && journal.state.boxes().findLast(made))) return;
  throw new MeanwhileError('not_found', `This conversation has no call ${JSON.stringify(callId)}.`);
}
