import { MeanwhileError } from '../../base/errors.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { titleOf } from '../../boxes/message.js';
import { type Command, type SendCommand, urgentError } from '../../domain/commands.js';
import { keyConflict, positionKey, readKeyedMessage, withdrawnKey, writeKeyedMessage } from '../../domain/keys.js';
import type { SettingsUpdate } from '../../interface/options.js';
import type { Agent } from '../agents/agent.js';
import { recordChildChange, recordChildWords } from '../calls/child-link.js';
import { recordCalledOff, recordDeferral, recordProgress, recordResult, requireCall } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { recordGoingOn, recordStop } from '../journal/turn-records.js';
import type { TurnLoop } from '../turns/turn-loop.js';

/** The parts of an actor that commands work on. */
export interface CommandTarget {
  readonly agent: Agent;
  readonly journal: Journal;
  readonly turns: TurnLoop;
  readKey(key: string): Promise<string | undefined>;
  readParentKey(key: string): Promise<string | undefined>;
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
      if (!journal.state.stalled() && !journal.control.retry) return false;
      recordGoingOn(journal);
      journal.record.retryEnded();
      return true;
    case 'cancel':
      requireCall(journal, command.callId);
      return recordCalledOff(journal, command.callId, 'cancel');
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
    case 'words':
      return recordChildWords(journal, command.callId, command.boxId, command.text);
    case 'withdraw':
      return withdraw(target, command.callId);
    default:
      throw unknownCommand(command);
  }
}

/** Only a process of a later release can send one. */
function unknownCommand({ type }: { type: string }): MeanwhileError {
  const problem = `The node that owns this conversation does not know the command ${JSON.stringify(type)}`;
  return new MeanwhileError('unknown_command', `${problem}, so nothing changed. Upgrade every node, then try again.`);
}

async function send(target: CommandTarget, { boxes, files, key, reportTo }: SendCommand): Promise<boolean> {
  const { journal, readKey, readParentKey } = target;
  // A parent's owner that froze past its lease can hand over a task after the next owner has withdrawn it.
  if (reportTo && (await readParentKey(withdrawnKey(reportTo))) !== undefined) return false;
  if (key?.message) {
    const known = journal.unstoredKey(key.name) ?? (await readKey(key.name));
    if (known !== undefined && readKeyedMessage(known).digest !== key.message.digest) throw keyConflict(key.name);
    if (known !== undefined) return false;
    journal.addKey(key.name, writeKeyedMessage(key.message));
  }
  const position = journal.state.boxes().length;
  if (reportTo) journal.record.taskArrived(reportTo, position);
  else if (key) journal.addKey(positionKey(key.name), `${position}`);
  journal.record.messageArrived(titleOf(boxes), journal.now());
  recordGoingOn(journal);
  if (files) journal.addFiles(files);
  for (const box of boxes) journal.accept(box);
  return true;
}

function stop({ journal, turns }: CommandTarget, endsCalls: boolean): boolean {
  const { owed, calls } = journal.overview;
  if (!owed && calls.length === 0) return false;
  turns.halt(new MeanwhileError('stopped', 'The conversation was stopped.'));
  for (const { callId } of endsCalls ? calls : []) recordCalledOff(journal, callId, 'stop');
  recordStop(journal);
  return true;
}

function withdraw(target: CommandTarget, callId: ToolCallId): boolean {
  const { journal } = target;
  if (journal.control.reportTo?.callId !== callId) return false;
  journal.record.taskEnded();
  return stop(target, true);
}

function decide({ journal, agent }: CommandTarget, command: Extract<Command, { type: 'decide' }>): boolean {
  const { type: _type, callId, ...decision } = command;
  requireCall(journal, callId);
  const call = journal.record.call(callId);
  // A viewer can see the Tool Call, and decide, a moment before the approval is asked for.
  const early = call?.phase.kind === 'checking' && !call.decision && agent.tools.find(call.name)?.approval;
  if (call?.phase.kind !== 'awaitingApproval' && !early) return false;
  const denial = `Approval was denied, so nothing ran.${decision.reason ? ` ${decision.reason}` : ''}`;
  if (decision.approved) journal.record.callApproved(callId, decision);
  else recordResult(journal, callId, { ...urgentError(denial), ending: 'denied', decision });
  return true;
}

function update(journal: Journal, changes: SettingsUpdate): boolean {
  const given = Object.entries(changes).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, value ?? undefined]],
  );
  if (given.length === 0) return false;
  const before = journal.control.settings;
  journal.record.settingsChanged({ ...before, ...Object.fromEntries(given) });
  // A new budget is a reason to check again whether it is exceeded.
  if (journal.control.settings.budget !== before.budget && journal.state.stalled()?.code === 'budget_exceeded')
    recordGoingOn(journal);
  return true;
}

function resolve(journal: Journal, { callId, result }: Extract<Command, { type: 'resolve' }>): boolean {
  requireCall(journal, callId);
  const call = journal.record.call(callId);
  if (call && call.phase.kind !== 'deferred') {
    throw new MeanwhileError(
      'invalid_state',
      `The call ${callId} is not deferred, so only its tool can give it a result.`,
    );
  }
  return recordResult(journal, callId, result);
}
