import { randomUUID } from 'node:crypto';
import { type ChatBox, isReply } from '../boxes/box.js';
import type { ActivityItem, SettledItem } from '../interface/activity.js';
import { callChanges } from './call-lists.js';
import {
  approvalsOf,
  awaitsAnswer,
  awaitsApproval,
  type CallRecord,
  deadlineOf,
  questionsOf,
  requestKey,
} from './calls.js';
import type { ExchangeEnd } from './control.js';
import { keepsCalls, type Overview } from './overview.js';

type Without<Item, Field extends PropertyKey> = Item extends unknown ? Omit<Item, Field> : never;

/** An item of the activity feed as it is stored. Its cursor comes from its position in the store. */
export type ActivityRecord = Without<ActivityItem, 'cursor'>;

const TEXT_CHARS = 4000;

export function newActivity(item: Without<ActivityRecord, 'id'>): ActivityRecord {
  return { id: randomUUID(), ...item };
}

/** What an item is about: its schedule or its conversation. */
export function subjectOf(item: ActivityRecord): string {
  return item.type === 'skipped' ? `schedule ${item.scheduleId}` : `conversation ${item.conversationId}`;
}

/** One write of a conversation. */
export interface Transition {
  readonly at: number;
  readonly before: Overview;
  readonly after: Overview;
  /** The exchanges that end in it, and the history that holds them. */
  readonly exchanges: readonly ExchangeEnd[];
  readonly history: readonly ChatBox[];
}

/**
 * The items that a write causes. They follow from how it differs from what is stored, so a write that is repeated, or
 * made anew by the next owner, cannot add one twice.
 */
export function activityOf(
  { id, agent, parent }: { readonly id: string; readonly agent: string; readonly parent?: string },
  transition: Transition,
): ActivityRecord[] {
  const { at, before, after, exchanges } = transition;
  const { context, title } = after.control.settings;
  const about = { at, conversationId: id, agent, title, context };
  const items: ActivityRecord[] = [];
  for (const { request, call } of newRequests(id, before.calls, after.calls)) {
    const fields = { ...about, parentId: parent, callId: call.callId, name: call.name, dueAt: deadlineOf(call) };
    if ('question' in request) items.push(newActivity({ type: 'question', ...fields, question: request.question }));
    else {
      const { repeat = 0, parsed } = request;
      items.push(newActivity({ type: 'approval', ...fields, arguments: request.arguments, repeat, parsed }));
    }
  }
  // A child's answer goes to its parent's model. So does its stall, unless the child waits for a person to retry it.
  const isRoot = parent === undefined;
  let from = before.control.lastExchange?.through ?? 0;
  for (const end of isRoot ? exchanges : []) {
    items.push(newActivity({ type: 'settled', ...about, ...outcomeOf(transition.history, from, end) }));
    from = end.through;
  }
  const { stall } = after;
  if (stall && stall.code !== before.stall?.code && (isRoot || keepsCalls(after)))
    items.push(newActivity({ type: 'stalled', ...about, parentId: parent, stall }));
  return items;
}

/** The approvals and questions that the conversation's own calls have begun to wait for. A child writes its own items. */
function newRequests(id: string, before: readonly CallRecord[], after: readonly CallRecord[]) {
  if (!awaitsApproval(after) && !awaitsAnswer(after)) return [];
  const requestsOf = (call: CallRecord | undefined) =>
    call ? [...approvalsOf([call], id), ...questionsOf([call], id)].filter((each) => each.conversationId === id) : [];
  return callChanges(before, after).flatMap(({ before: earlier, after: call }) => {
    const known = requestsOf(earlier).map(requestKey);
    return requestsOf(call).flatMap((request) =>
      call && !known.includes(requestKey(request)) ? { request, call } : [],
    );
  });
}

function outcomeOf(
  history: readonly ChatBox[],
  after: number,
  { through, stopped }: ExchangeEnd,
): Pick<SettledItem, 'text' | 'truncated' | 'stopped' | 'boxId'> {
  if (stopped) return { text: '', stopped, boxId: through };
  const text = history.slice(after, through).findLast(isReply)?.contents ?? '';
  if (text.length <= TEXT_CHARS) return { text, boxId: through };
  return { text: text.slice(0, TEXT_CHARS).replace(/\p{Cs}$/u, ''), truncated: true, boxId: through };
}
