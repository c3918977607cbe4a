import { isDeepStrictEqual } from 'node:util';
import { requestOf } from '../../boxes/approval.js';
import { USER_MESSAGE } from '../../boxes/box.js';
import { callChanges } from '../../domain/call-lists.js';
import { type CallRecord, isPolled, runStartOf } from '../../domain/calls.js';
import { isHeld, type Snapshot, stateOf } from '../../domain/overview.js';
import type { ConversationStatus, OpenCall, StatusChange } from '../../view/events.js';
import { type ChangingStatus, inListOrder, queueChange } from '../../view/status-change.js';

type Inbox = Snapshot['inbox'];

/** The messages in an inbox. `known` are those of an earlier inbox, which are not looked for again if this one continues it. */
export function queuedIn(
  inbox: Inbox,
  known?: { readonly inbox: Inbox; readonly queued: readonly string[] },
): string[] {
  const continued = known && known.inbox.at(-1) === inbox[known.inbox.length - 1] ? known : undefined;
  const added = inbox
    .slice(continued?.inbox.length)
    .flatMap(({ box }) => (box.type === USER_MESSAGE ? box.contents : []));
  return continued?.queued.concat(added) ?? added;
}

export function statusOf(snapshot: Snapshot, queued: readonly string[] = queuedIn(snapshot.inbox)): ConversationStatus {
  const calls = snapshot.calls.flatMap(openCallsOf).sort(inListOrder);
  return { ...fieldsOf(snapshot), calls, queued: withPosted(queued, snapshot) };
}

function withPosted(queued: readonly string[], { posted = [] }: Snapshot): string[] {
  return queued.concat(posted.flatMap((text) => text ?? []));
}

/** A status without its two lists, whose cost does not depend on them. */
export function fieldsOf(snapshot: Snapshot): StatusChange['status'] {
  const { control, boxCount, posted = [] } = snapshot;
  const { retry, usage, usageByModel, contextTokens } = control;
  const { model, effort } = control.settings;
  // A message on its way to the owner counts as delivered: it will end a stall and start a turn.
  const goesOn = posted.length > 0 && !isHeld(snapshot);
  const stall = goesOn ? undefined : snapshot.stall;
  const state = goesOn ? 'running' : stateOf(snapshot);
  return {
    state,
    ...(state === 'quiet' &&
      control.lastExchange?.stopped &&
      control.lastExchange.through === boxCount && { stopped: true }),
    ...(stall && { stall: { ...stall } }),
    ...(retry && { retry: { ...retry } }),
    usage: { ...usage },
    ...(usageByModel && { usageByModel: structuredClone(usageByModel) }),
    ...(contextTokens && { contextTokens }),
    ...(model && { model }),
    ...(effort && { effort }),
  };
}

/** The records of the calls that differ between two snapshots, as they were and as they are. */
export interface ChangedCalls {
  readonly before: readonly CallRecord[];
  readonly after: readonly CallRecord[];
}

export function changedCalls(before: Snapshot, after: Snapshot): ChangedCalls {
  const changes = callChanges(before.calls, after.calls);
  return { before: changes.flatMap(({ before }) => before ?? []), after: changes.flatMap(({ after }) => after ?? []) };
}

/** How the next status differs from `shown`, if it does. */
export function changeOf(
  shown: ChangingStatus,
  next: { snapshot: Snapshot; fields: StatusChange['status']; calls: ChangedCalls; queued: readonly string[] },
): StatusChange | undefined {
  const listed = next.calls.after.flatMap(openCallsOf);
  const open = new Set(listed.map(({ callId }) => callId));
  const ended = next.calls.before.flatMap(openCallsOf).flatMap(({ callId }) => (open.has(callId) ? [] : callId));
  const changed = listed.filter((call) => !isDeepStrictEqual(call, shown.calls.get(call.callId))).sort(inListOrder);
  const queued = queueChange(shown.queued, withPosted(next.queued, next.snapshot));
  const listsDiffer = changed.length + ended.length + queued.added.length > 0 || queued.kept < shown.queued.length;
  if (!listsDiffer && isDeepStrictEqual(next.fields, shown.fields)) return undefined;
  return { status: next.fields, calls: { changed, ended }, queued };
}

/** A call, and the calls of its child that wait for a person. */
function openCallsOf(record: CallRecord): OpenCall[] {
  const { callId, parent, timer, name, boxId, calledAt, phase, decision, question, terminal } = record;
  const call: OpenCall = {
    callId,
    name,
    boxId,
    calledAt,
    ...(parent && { parent }),
    ...(timer && { timer }),
    ...(phase.kind === 'script' && !phase.hasWork && { waitsForCalls: true }),
    ...(phase.kind === 'script' && { script: { ...phase.counts } }),
    ...(decision && { approved: approvedOf(record) }),
    ...delayOf(record),
    ...(question && { question }),
    ...(terminal && phase.kind === 'running' && { terminal: terminal.prompt ? { prompt: terminal.prompt } : {} }),
  };
  if (phase.kind === 'awaitingApproval') return [{ ...call, approval: requestOf(phase) }];
  if (phase.kind !== 'deferred') return [call];
  const { dueAt, defaultDeadline, child } = phase;
  const deferred = {
    ...(dueAt !== undefined && { dueAt }),
    ...(defaultDeadline && { defaultDeadline }),
    ...(child && { child: child.id }),
    ...(isPolled(record) && { polled: true as const }),
    ...(child?.decisions && { childDecisions: child.decisions }),
  };
  const forwarded = (child?.approvals ?? []).map(({ conversationId, callId, parent, name, calledAt, ...request }) => ({
    conversationId,
    callId,
    ...(parent && { parent }),
    name,
    calledAt,
    boxId,
    approval: requestOf(request),
  }));
  return [{ ...call, deferred }, ...forwarded, ...(child?.questions ?? []).map((asked) => ({ ...asked, boxId }))];
}

/**
 * Most calls start as soon as they are made, so their start changes no status. Thousands of deferred calls can be open
 * at once, so a status does not go on telling that each once waited for a slot.
 */
function delayOf(record: CallRecord): Pick<OpenCall, 'delayed'> {
  const { waitedForSlot, earlierRuns, phase } = record;
  if (!earlierRuns && (!waitedForSlot || phase.kind === 'deferred')) return {};
  const startedAt = runStartOf(record);
  return { delayed: { ...(startedAt !== undefined && { startedAt }), ...(earlierRuns && { earlierRuns }) } };
}

function approvedOf(record: CallRecord): OpenCall['approved'] {
  const { decision, edited } = record;
  const startedAt = runStartOf(record);
  const { by, reason } = decision ?? {};
  return {
    ...(edited !== undefined && { input: edited }),
    ...(by && { by }),
    ...(reason && { reason }),
    ...(startedAt !== undefined && { startedAt }),
  };
}
