import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { Schedule, ScheduleStep } from '../base/seam.js';
import { type ClockChange, firstDueAfter, PATTERNS } from './calendar.js';

interface Watched {
  /** The earliest due time that has no record. */
  next: number | undefined;
  cron: string | undefined;
  firedInto?: string;
}

const timeOf = (at: number | undefined) => (at === undefined ? 'no time' : new Date(at).toISOString());

/** Checks what is stored of schedules against the calendar, and against the conversations. */
export class ScheduleWitness {
  readonly counts = { fired: 0, merged: 0, skipped: 0, changed: 0 };
  readonly #run: Run;
  readonly #rows: ReadonlyMap<string, Row>;
  readonly #change: ClockChange;
  readonly #schedules = new Map<string, Watched>();
  /** The messages that each conversation must have. */
  readonly #sent = new Map<string, string[]>();
  readonly #busyAt = new Map<string, number>();
  readonly #stalled = new Set<string>();
  /** How many retries of each conversation have been asked for, and have not ended a stall. */
  readonly #retries = new Map<string, number>();

  constructor(run: Run, rows: ReadonlyMap<string, Row>, change: ClockChange) {
    this.#run = run;
    this.#rows = rows;
    this.#change = change;
  }

  /** `since` is when the call of `schedule` began. Any moment from then until now may be the one that counts. */
  put({ id, definition: { cron, at }, progress: { next } }: Schedule, since: number): void {
    const old = this.#schedules.get(id);
    const { now } = this.#run;
    const isKept = old && (old.cron === cron || (old.next ?? Infinity) <= since);
    const mayBeKept = old && next === old.next && (isKept || (old.next ?? Infinity) <= now);
    const isFirst = at !== undefined ? next === at : this.#dueTimes(cron, since, now).includes(next ?? 0);
    if (!mayBeKept && (isKept || !isFirst))
      this.#run.fail('due times', `${id} was due at ${timeOf(old?.next)}, and setting it made that ${timeOf(next)}.`);
    if (old && old.cron !== cron) this.counts.changed += 1;
    this.#schedules.set(id, { ...old, next, cron });
  }

  advanced({ id, definition }: Schedule, { progress: { last, next }, activity = [] }: ScheduleStep): void {
    const watched = this.#schedules.get(id);
    if (!watched || !last) throw new Error(`${id} moves on with no record.`);
    const { dueAt, at, merged, outcome, conversationId = '' } = last;
    this.#run.log(`  ${id}: ${timeOf(dueAt)} ${outcome}, ${merged} merged`);
    const later = this.#dueTimes(watched.cron, dueAt, at);
    const expected = { dueAt: watched.next, merged: Math.max(0, later.length - 1), next: later.at(-1) };
    const text = (times: typeof expected) =>
      `${timeOf(times.dueAt)}, ${times.merged} merged, then ${timeOf(times.next)}`;
    if (text({ dueAt, merged, next }) !== text(expected) || at < dueAt || at > this.#run.now)
      this.#run.fail('due times', `${id} records ${text({ dueAt, merged, next })}, in place of ${text(expected)}.`);
    watched.next = next;
    this.counts[outcome] += 1;
    this.counts.merged += merged;

    const items = activity.filter((item) => item.type === 'skipped' && item.scheduleId === id && item.dueAt === dueAt);
    if (items.length !== Number(outcome === 'skipped'))
      this.#run.fail('overlap', `${id} was ${outcome}, with ${items.length} items in the activity.`);
    const earlier = watched.firedInto ?? '';
    if (outcome === 'skipped') {
      if (definition.overlap || (this.#busyAt.get(earlier) ?? 0) < dueAt)
        this.#run.fail('overlap', `${id} was skipped, although nothing was in its way.`);
      return;
    }
    // A conversation that several schedules send to may be busy for another.
    if (!definition.overlap && definition.conversation === undefined && isBusy(this.#rows.get(earlier)))
      this.#run.fail('overlap', `${id} fired while ${earlier} had open work.`);
    watched.firedInto = conversationId;
    this.#sent.set(conversationId, [...(this.#sent.get(conversationId) ?? []), definition.message]);
  }

  retrying(id: string): void {
    this.#retries.set(id, (this.#retries.get(id) ?? 0) + 1);
  }

  /** Call it before and after each step. */
  look(): void {
    for (const [id, row] of this.#rows) {
      if (isBusy(row)) this.#busyAt.set(id, this.#run.now);
      if (JSON.parse(row.overview).stall) this.#stalled.add(id);
      else if (this.#stalled.delete(id)) {
        const left = this.#retries.get(id) ?? 0;
        if (left === 0) this.#run.fail('stall', `The stall of ${id} has ended, and nobody retried it.`);
        this.#retries.set(id, left - 1);
      }
    }
  }

  /** Nothing has been able to happen for a while. */
  atRest(): void {
    for (const [id, { next = Infinity }] of this.#schedules)
      if (next < this.#run.now - 5000) this.#run.fail('nothing waits', `${id} has been due since ${timeOf(next)}.`);
    for (const id of new Set([...this.#rows.keys(), ...this.#sent.keys()])) {
      const boxes = this.#rows.get(id)?.boxes.map(({ box }) => box) ?? [];
      const got = boxes.flatMap(({ type, contents }) => (type === 'User Message' ? contents : []));
      const sent = this.#sent.get(id) ?? [];
      if (got.join() !== sent.join()) this.#run.fail('one firing', `${id} was sent [${sent}], and has [${got}].`);
      if (got.length > 0 && boxes.at(-1)?.contents !== 'Done.')
        this.#run.fail('misses nothing', `${id} has no answer.`);
    }
  }

  /** The due times after `from` and up to `to`, and then one more. */
  #dueTimes(cron: string | undefined, from: number, to: number): number[] {
    const pattern = PATTERNS.find((each) => each.cron === cron);
    const times: number[] = [];
    for (let time = from; pattern && time <= to; ) {
      time = firstDueAfter(pattern, this.#change, time);
      times.push(time);
    }
    return times;
  }
}

function isBusy(row: Row | undefined): boolean {
  if (!row) return false;
  const { owed, stall, calls } = JSON.parse(row.overview);
  return owed || stall !== undefined || calls.length > 0 || row.commands.some(({ message }) => message);
}
