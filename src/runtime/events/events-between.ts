import { isDeepStrictEqual } from 'node:util';
import { requestOf } from '../../boxes/approval.js';
import type { NewBox } from '../../boxes/box.js';
import { readMessageId } from '../../boxes/message.js';
import { approvalsOf, questionsOf, requestKey, requestKeysOf } from '../../domain/calls.js';
import type { Snapshot } from '../../domain/overview.js';
import type { ConversationEvent } from '../../view/events.js';
import { sumUsage } from '../../view/usage.js';
import type { ChangedCalls } from './status.js';

/** An event for each message that has left the inbox between two snapshots, and is not among the `added` boxes. */
export function withdrawalsBetween(
  before: Snapshot,
  after: Snapshot,
  added: readonly { readonly box: NewBox }[],
): ConversationEvent[] {
  if (before.control.withdrawn === after.control.withdrawn) return [];
  const idsOf = (entries: readonly { readonly box: NewBox }[]) =>
    entries.flatMap(({ box }) => readMessageId(box) ?? []);
  const kept = new Set(idsOf([...after.inbox, ...added]));
  return idsOf(before.inbox).flatMap((messageId) => (kept.has(messageId) ? [] : { type: 'withdrawn', messageId }));
}

/** What a viewer is told, besides boxes and status, when a conversation goes from one snapshot to the next. */
export function eventsBetween(before: Snapshot | undefined, after: Snapshot, calls: ChangedCalls): ConversationEvent[] {
  const arrivals = after.control.queued - (before?.control.queued ?? 0);
  let queued = after.inbox.slice(Math.max(0, after.inbox.length - arrivals));
  // What came and was withdrawn between the two is counted too, so the slice can reach back to older entries.
  if (before && before.control.withdrawn !== after.control.withdrawn)
    queued = queued.filter(
      (entry) => !before.inbox.some((old) => old.at === entry.at && isDeepStrictEqual(old, entry)),
    );
  const events: ConversationEvent[] = queued.map(({ box, at }) => ({ type: 'queued', box, at }));

  const asked = new Set(requestKeysOf(calls.before));
  for (const request of [...approvalsOf(calls.after, ''), ...questionsOf(calls.after, '')]) {
    if (asked.has(requestKey(request))) continue;
    const { conversationId, callId, parent, name } = request;
    const call = { callId, name, ...(conversationId && { conversationId }), ...(parent && { parent }) };
    events.push(
      'question' in request
        ? { type: 'question', ...call, question: request.question }
        : { type: 'approval', ...call, ...requestOf(request) },
    );
  }

  const total = { ...after.control.usage };
  const usage = sumUsage(total, before?.control.usage ?? total, -1);
  if (usage.inputTokens + usage.outputTokens > 0) events.push({ type: 'usage', usage, total });
  return events;
}
