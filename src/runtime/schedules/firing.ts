// What becomes of a due time. Its record, its message and the schedule's next time are one transaction, which fails if
// the schedule has changed since it was read. So however many nodes try, and whenever one dies, it is recorded once.
import { randomBytes, randomUUID } from 'node:crypto';
import { newBox, SYSTEM_MESSAGE, USER_MESSAGE } from '../../boxes/box.js';
import { withMessageId } from '../../boxes/message.js';
import { newActivity } from '../../domain/activity.js';
import type { SendCommand } from '../../domain/commands.js';
import { dueTimesOf } from '../../domain/cron.js';
import { openFirings } from '../../domain/firings.js';
import { mergedText } from '../../interface/schedule-text.js';
import { type Firing, MAX_MERGED, type SkipReason } from '../../interface/schedules.js';
import { readCommand, toPost } from '../../store/posted.js';
import type { Schedule, ScheduleProgress } from '../../store/schedules.js';
import { emptyConversation, type Store } from '../../store/store.js';

/** It leaves room for the time and a suffix in a conversation's ID. */
const ID_CHARS = 200;

const WHY_SKIPPED: Record<SkipReason, string> = {
  open_work: 'Its last firing still has open work, such as an approval.',
  stalled: 'The conversation of its last firing is stalled. Retry or stop that one.',
  unknown_agent: 'No running process has its agent. Start one that has, or replace or remove the schedule.',
  restored: 'The store was restored from a backup, and a schedule is then held until it is released.',
  store_damaged: 'It or its conversation is not as it was written. Run `meanwhile doctor`, and set the schedule again.',
};

/** A schedule that is due, with what it has missed and when it is due after that. */
interface Due {
  readonly schedule: Schedule;
  readonly times: Pick<Firing, 'dueAt' | 'at' | 'merged'>;
  readonly next: number | undefined;
}

type Obstacle = { readonly reason: SkipReason; readonly conversationId?: string };

export function isDue({ progress }: Schedule, now: number): boolean {
  return progress.next !== undefined && progress.next <= now;
}

/** Fires a schedule that `isDue`, or skips it. Returns `undefined`, having written nothing, if it has changed. */
export async function fire(store: Store, schedule: Schedule, now: number): Promise<Firing | undefined> {
  const { definition, progress } = schedule;
  if (progress.held) return skip(store, schedule, now, progress.held);
  const due = await dueOf(schedule, now);
  const obstacle = definition.overlap ? undefined : await openWorkOf(store, schedule);
  if (obstacle) return recordSkip(store, due, obstacle);
  return definition.conversation === undefined ? start(store, due) : sendTo(store, due, definition.conversation);
}

/** Records that a schedule which `isDue` does not fire. `changes` are stored with that. */
export async function skip(
  store: Store,
  schedule: Schedule,
  now: number,
  reason: SkipReason,
  changes?: Pick<ScheduleProgress, 'held'>,
): Promise<Firing | undefined> {
  const obstacle = { reason, conversationId: schedule.definition.conversation };
  return recordSkip(store, await dueOf(schedule, now), obstacle, changes);
}

async function dueOf(schedule: Schedule, now: number): Promise<Due> {
  const { next: dueAt = now, held } = schedule.progress;
  const dueAfter = held === 'store_damaged' ? () => undefined : await dueTimesOf(schedule.definition);
  let merged = 0;
  let next = dueAfter(dueAt);
  while (next !== undefined && next <= now) {
    merged += 1;
    next = dueAfter(merged < MAX_MERGED ? next : now);
  }
  return { schedule, times: { dueAt, at: now, merged }, next };
}

async function openWorkOf(store: Store, { id, progress }: Schedule): Promise<Obstacle | undefined> {
  const found = progress.firedInto === undefined ? undefined : await store.describeWithCommands(progress.firedInto);
  if (!found) return undefined;
  const { description, commands } = found;
  const posted = commands.map(readCommand).flatMap((command) => (command.type === 'send' && command.firing) || []);
  if (![...posted, ...openFirings(description)].some(({ scheduleId }) => scheduleId === id)) return undefined;
  return { reason: description.stall ? 'stalled' : 'open_work', conversationId: description.id };
}

async function recordSkip(
  store: Store,
  { schedule, times, next }: Due,
  { reason, conversationId }: Obstacle,
  changes?: Pick<ScheduleProgress, 'held'>,
): Promise<Firing | undefined> {
  const { id, definition } = schedule;
  const last: Firing = { ...times, outcome: 'skipped', reason, ...(conversationId && { conversationId }) };
  const item = newActivity({
    type: 'skipped',
    ...times,
    scheduleId: id,
    reason,
    message: `The schedule ${JSON.stringify(id)} did not fire. ${WHY_SKIPPED[reason]}`,
    agent: definition.agent,
    context: definition.context,
    conversationId,
  });
  const progress = { ...schedule.progress, ...changes, next, last };
  return (await store.schedules.advance(schedule, { progress, activity: [item] })) === 'stored' ? last : undefined;
}

async function sendTo(store: Store, due: Due, id: string): Promise<Firing | undefined> {
  const to = await store.describe(id);
  // The schedule has been deleted with it.
  if (!to) return undefined;
  if (to.damage) return recordSkip(store, due, { reason: 'store_damaged', conversationId: id });
  const progress = firedProgress(due, id);
  const outcome = await store.schedules.advance(due.schedule, { progress, send: { to, command: commandOf(due) } });
  return outcome === 'stored' ? progress.last : undefined;
}

async function start(store: Store, due: Due): Promise<Firing | undefined> {
  const { schedule, times } = due;
  const { agent, context, timeZone, title = '' } = schedule.definition;
  const create = { ...emptyConversation(times.at, { settings: { title, context, timeZone } }), agent };
  const time = new Date(times.dueAt).toISOString().replace(/[-:]|\.\d+/g, '');
  const name = `${schedule.id.slice(0, ID_CHARS).toWellFormed()}-${time}`;
  // Anybody can have taken the usual ID, even another tenant, who must neither get the message nor block it.
  for (let id = name; ; id = `${name}-${randomBytes(6).toString('hex')}`) {
    const progress = firedProgress(due, id);
    const send = { to: { id, incarnation: create.incarnation }, create, command: commandOf(due) };
    const outcome = await store.schedules.advance(schedule, { progress, send });
    if (outcome !== 'taken') return outcome === 'stored' ? progress.last : undefined;
  }
}

function firedProgress({ times, next }: Due, conversationId: string): ScheduleProgress {
  return { next, last: { ...times, outcome: 'fired', conversationId }, firedInto: conversationId };
}

function commandOf({ schedule: { id, definition }, times }: Due) {
  const { message, byModel } = definition;
  // What the model wrote is quoted, so that it passes neither for the user's words nor for the host's.
  const first = byModel
    ? newBox(SYSTEM_MESSAGE, `Your schedule ${id} is due. Your own note for it: ${JSON.stringify(message)}`)
    : newBox(USER_MESSAGE, message);
  const boxes = [withMessageId(first, randomUUID()), ...(times.merged > 0 ? [lateNotice(times)] : [])];
  const command: SendCommand = { type: 'send', boxes, firing: { scheduleId: id, byModel } };
  return toPost(command);
}

function lateNotice({ dueAt, merged }: Due['times']) {
  const since = `${mergedText(merged)} ${merged === 1 ? 'time' : 'times'}`;
  const missed = `That message comes from a schedule. It was due at ${new Date(dueAt).toISOString()} and ${since} since`;
  return newBox(SYSTEM_MESSAGE, `${missed}, and is sent once for them all.`);
}
