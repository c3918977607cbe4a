import { isDeepStrictEqual } from 'node:util';
import { MeanwhileError, type Stall } from '../../base/errors.js';
import type { CancelReason } from '../../boxes/call-end.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readMessageId, titleOf } from '../../boxes/message.js';
import { awaitsResolve, isPolled, type Job, stageOf } from '../../domain/calls.js';
import type { Command, SendCommand } from '../../domain/commands.js';
import { openFirings } from '../../domain/firings.js';
import {
  keyConflict,
  positionKey,
  readKeyedMessage,
  recalledKey,
  stoppedTaskKey,
  writeKeyedMessage,
} from '../../domain/keys.js';
import { lacksTools, stateOf } from '../../domain/overview.js';
import type { SettingsUpdate, StopOptions } from '../../interface/options.js';
import { recordChildChange, recordChildWords } from '../calls/child-link.js';
import { redactorOf } from '../calls/context.js';
import { recordCalledOff, recordProgress, recordResult, requireCall } from '../journal/call-records.js';
import { recordChildDecisions } from '../journal/child-decisions.js';
import { recordDeferral, recordJobInDoubt, recordRunOver } from '../journal/deferral-records.js';
import { recordFileUse } from '../journal/file-records.js';
import type { Journal } from '../journal/journal.js';
import { recordGoingOn, recordStall, recordStop } from '../journal/turn-records.js';
import { planWholeCheckpoint } from '../turns/checkpoint.js';
import type { CommandTarget } from './command-target.js';
import { decide } from './decide.js';
import { endHold, isOnHold, refuseIfHeld } from './restored.js';
import { withdrawMessage } from './withdraw-message.js';

/** Carries out a command, inside a step. Returns false if there was nothing to do. */
export async function applyCommand(target: CommandTarget, command: Command): Promise<boolean> {
  const { journal } = target;
  switch (command.type) {
    case 'send':
      return send(target, command);
    case 'stop':
      return stop(target, command);
    case 'withdrawMessage':
      return withdrawMessage(target, command.message);
    case 'retry':
      if (!journal.state.stalled() && !journal.control.retry) return false;
      if (isOnHold(journal)) endHold(journal, target.agent);
      else recordGoingOn(journal);
      journal.record.retryEnded();
      return true;
    case 'note':
      journal.change((state) => state.acceptNote(command.box));
      return true;
    case 'compact':
      refuseIfHeld(journal);
      return compact(target);
    case 'cancel':
      refuseIfHeld(journal);
      requireCall(journal, command.callId);
      return recordCalledOff(journal, command.callId, 'cancel');
    case 'decide':
      refuseIfHeld(journal);
      return decide(target, command);
    case 'input':
      return target.terminals.typeForUser(command.callId, command.sealed);
    case 'progress':
      recordProgress(journal, command.callId, command.message, command.wake);
      return true;
    case 'file':
      await recordFileUse(journal, target.readKey, command.callId, command.use);
      return true;
    case 'result':
      return result(target, command);
    case 'update':
      return update(journal, command.settings);
    case 'resolve':
    case 'answer':
      return resolve(target, command);
    case 'defer':
      return (
        recordDeferral(journal, command.callId, command.deferral) || lateJob(target, command.callId, command.deferral)
      );
    case 'edited':
      journal.record.inputEdited(command.callId, command.input);
      return true;
    case 'saved':
      journal.record.callSaved(command.callId, command.saved);
      return true;
    case 'returned':
      return recordRunOver(journal, command.callId);
    case 'toolsFailed':
      return toolsFailed(target, command);
    case 'lateJob':
      return lateJob(target, command.callId, command);
    case 'approvals':
      recordChildDecisions(journal, command.callId, command.childDecisions);
      return recordChildChange(journal, command.callId, { approvals: command.approvals, questions: command.questions });
    case 'words':
      return recordChildWords(journal, command.callId, command.boxId, redactorOf(target).text(command.text));
    case 'withdraw':
      return stopTask(target, command.callId);
    default:
      throw unknownCommand(command);
  }
}

/** Only a process of a later release can send one. */
function unknownCommand({ type }: { type: string }): MeanwhileError {
  const problem = `The node that owns this conversation does not know the command ${JSON.stringify(type)}`;
  return new MeanwhileError('unknown_command', `${problem}, so nothing changed. Upgrade every node, then try again.`);
}

async function send(target: CommandTarget, command: SendCommand): Promise<boolean> {
  const { boxes, files, key, reportTo, output, context, timeZone } = command;
  const { journal, readKey, readParentKey } = target;
  // A parent's owner that froze past its lease can hand over a task after the next owner has stopped it.
  if (reportTo && (await readParentKey(stoppedTaskKey(reportTo))) !== undefined) return false;
  if (key?.message) {
    const known = journal.unstoredKey(key.name) ?? (await readKey(key.name));
    if (known !== undefined && readKeyedMessage(known).digest !== key.message.digest) throw keyConflict(key.name);
    if (known !== undefined) return false;
    journal.addKey(key.name, writeKeyedMessage(key.message));
  }
  if (context && !isDeepStrictEqual(context, journal.control.settings.context)) update(journal, { context });
  if (context && timeZone !== journal.control.settings.timeZone) update(journal, { timeZone: timeZone ?? null });
  const position = journal.state.boxes().length;
  if (reportTo) journal.record.taskArrived(reportTo, position, output);
  else if (key) journal.addKey(positionKey(key.name), `${position}`);
  journal.record.messageArrived(titleOf(boxes), journal.now());
  const { firing } = command;
  if (firing || journal.control.firings) recordFirings(journal, firing?.scheduleId, position);
  const goesOn = firing ? !firing.byModel && !journal.state.stalled() : !isOnHold(journal);
  // Only a retry repeats a summary that has failed. Otherwise it could fail again before every message.
  if (goesOn && journal.control.compact && journal.state.stalled()) journal.record.compactEnded();
  if (goesOn) recordGoingOn(journal);
  if (files) journal.addFiles(files);
  for (const box of boxes) journal.accept(box);
  return true;
}

/** Before a message's boxes are added: forgets the firings whose work has ended, and notes the message if it is one. */
function recordFirings({ record, overview }: Journal, scheduleId: string | undefined, afterBoxId: number): void {
  const others = openFirings(overview).filter((each) => each.scheduleId !== scheduleId);
  record.firingsChanged(scheduleId === undefined ? others : [...others, { scheduleId, afterBoxId }]);
}

function stop({ journal, turns, agent }: CommandTarget, { seen, ...options }: StopOptions = {}): boolean {
  const endsCalls = options.calls !== false;
  if (seen && hasUnseenMessage(journal, seen))
    throw new MeanwhileError('invalid_state', 'A newer message has come since the stop was asked for.');
  // A held conversation has no turn to end, and calls that were left to go on would start again.
  if (!endsCalls && isOnHold(journal)) return false;
  endHold(journal, agent);
  const { owed, calls } = journal.overview;
  if (!owed && calls.length === 0 && !journal.control.compact) return false;
  turns.halt(new MeanwhileError('stopped', 'The conversation was stopped.'));
  for (const { callId } of endsCalls ? calls : []) recordCalledOff(journal, callId, 'stop');
  recordStop(journal);
  return true;
}

function hasUnseenMessage({ state }: Journal, { boxId, messageIds }: NonNullable<StopOptions['seen']>): boolean {
  const seen = new Set(messageIds);
  return [...state.boxes().slice(boxId), ...state.queued()].some((box) => {
    // The runtime's own notes have no hidden type. Nobody has sent them, and they have no ID while they are queued.
    const id = box.hiddenType ? readMessageId(box) : undefined;
    return id !== undefined && !seen.has(id);
  });
}

function compact({ journal, turns }: CommandTarget): boolean {
  if (stateOf(journal.overview) === 'running') {
    if (journal.control.compact) return true;
    throw new MeanwhileError('invalid_state', 'The model is at work. Wait for the end of its turn, or stop it first.');
  }
  if (planWholeCheckpoint(journal).passages.length === 0) return false;
  // A turn that waits for its calls is closed, as when the conversation parks. The wait itself is stored, and goes on.
  turns.halt(new MeanwhileError('closed', 'The history is being summarised.'));
  recordGoingOn(journal);
  journal.record.compactAsked();
  return true;
}

function stopTask(target: CommandTarget, callId: ToolCallId): boolean {
  const { journal } = target;
  if (journal.control.reportTo?.callId !== callId) return false;
  journal.record.taskEnded();
  return stop(target);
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
  const stall = journal.state.stalled();
  if (changes.context && (lacksTools({ stall }) || stall?.code === 'instructions_failed')) recordGoingOn(journal);
  return true;
}

/** Inside a step: the agent's `tools` function has failed. */
export function stallForTools(target: CommandTarget, { code, message }: Stall): void {
  if (isOnHold(target.journal)) return;
  const stall = { code, message: redactorOf(target).text(message) };
  target.turns.halt(new MeanwhileError(code, stall.message));
  recordStall(target.journal, stall);
}

/** The call goes to a worker again after a retry. */
function toolsFailed(target: CommandTarget, command: Extract<Command, { type: 'toolsFailed' }>): boolean {
  const { record } = target.journal;
  const call = record.call(command.callId);
  if (!call || stageOf(call) !== 'remote') return false;
  record.callRestarted(command.mayHaveRun ? { ...call, startedAt: call.calledAt } : call, call.crashes);
  stallForTools(target, { code: 'tools_failed', message: command.message });
  return true;
}

function result(target: CommandTarget, { callId, result }: Extract<Command, { type: 'result' }>): boolean {
  const { journal } = target;
  // Its worker has died, or has refused to run it again. The job of a deferred call may exist all the same.
  const isNotTheTools = result.urgent || (result.ending === 'unknown' && !result.fromTool);
  if (isNotTheTools && recordJobInDoubt(journal, callId)) return true;
  recordChildDecisions(journal, callId, result.childDecisions);
  // A worker has redacted its result already.
  return recordResult(journal, callId, result.child === undefined ? result : redactorOf(target).result(result));
}

/** A worker has started a job, or may have, for a call that had been called off. */
async function lateJob(
  { journal, readKey }: CommandTarget,
  callId: ToolCallId,
  { job, saved }: { job?: Job; saved?: string },
): Promise<boolean> {
  const reason = job && (journal.unstoredKey(recalledKey(callId)) ?? (await readKey(recalledKey(callId))));
  if (job && reason) journal.record.jobCalledOff({ ...job, callId, saved, reason: reason as CancelReason });
  return Boolean(reason);
}

function resolve(
  target: CommandTarget,
  { type, callId, result, repeat }: Extract<Command, { type: 'resolve' | 'answer' }>,
): boolean {
  const { journal } = target;
  requireCall(journal, callId);
  const call = journal.record.call(callId);
  if (repeat !== undefined && call?.question && repeat !== (call.question.repeat ?? 0)) return false;
  if (call?.questionsAsked && !awaitsResolve(call))
    return call.question !== undefined && target.questions.answer(callId, result);
  if (call && !call.question && type === 'answer')
    throw new MeanwhileError('invalid_state', `The call ${callId} has asked no question.`);
  if (call && !awaitsResolve(call)) {
    const reason = isPolled(call) ? 'waits for a job that is polled' : 'is not deferred';
    throw new MeanwhileError('invalid_state', `The call ${callId} ${reason}, so only its tool can give it a result.`);
  }
  // The process that took the result may lack a hook that this one has.
  return recordResult(journal, callId, redactorOf(target).result(result));
}
