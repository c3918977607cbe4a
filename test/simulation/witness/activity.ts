import type { Row } from '../base/row.js';
import type { Run } from '../base/run.js';
import type { ActivityRecord, Overview } from '../base/seam.js';

/** What is known of one incarnation of a conversation. */
interface Known {
  /** Every request for approval and every question that it has ever had stored. */
  readonly requests: Set<string>;
  exchanges: number;
  stall?: string;
}

/** Holds the activity feed to its causes, and the subscribers to the feed. */
export class ActivityWitness {
  readonly #world: Run;
  readonly #known = new WeakMap<Row, Known>();
  readonly #delivered = new Set<string>();

  constructor(world: Run) {
    this.#world = world;
  }

  /** Call it just before a write. The exchanges that a copy starts with are no causes. */
  writing(row: Row): void {
    if (!this.#known.has(row)) this.#known.set(row, { requests: new Set(), exchanges: row.exchanges.length });
  }

  /** A write holds one item for each cause that is new in it, and no other. */
  written(id: string, row: Row, items: readonly ActivityRecord[]): void {
    const found = items.map((item) => `${item.conversationId} ${briefOf(item)}`).sort();
    const wanted = this.#causesIn(row).map((cause) => `${id} ${cause}`);
    if (`${found}` !== `${wanted.sort()}`)
      this.#world.fail('activity', `A write has the items [${found}], and the causes [${wanted}].`);
  }

  /** A handler has finished with an item. `stored` is the whole feed. Only one subject's items have to keep their order. */
  delivered(id: string, stored: readonly ActivityRecord[]): void {
    const index = stored.findIndex((item) => item.id === id);
    const subjectOf = (item?: ActivityRecord) => (item?.type === 'skipped' ? item.scheduleId : item?.conversationId);
    const earlier = stored.slice(0, Math.max(0, index)).filter((item) => subjectOf(item) === subjectOf(stored[index]));
    this.#requireDelivered(earlier, 'was skipped');
    this.#delivered.add(id);
  }

  atRest(stored: readonly ActivityRecord[]): void {
    this.#requireDelivered(stored, 'never reached a subscriber');
  }

  #requireDelivered(items: readonly ActivityRecord[], problem: string): void {
    const missed = items.find(({ id }) => !this.#delivered.has(id));
    if (missed) this.#world.fail('subscription', `The item "${briefOf(missed)}" ${problem}.`);
  }

  #causesIn(row: Row): string[] {
    const known = this.#known.get(row) as Known;
    const { calls, stall }: Overview = JSON.parse(row.overview);
    const causes: string[] = [];
    const request = (cause: string, repeat = 0) => {
      if (!known.requests.has(`${cause} ${repeat}`)) causes.push(cause);
      known.requests.add(`${cause} ${repeat}`);
    };
    for (const { callId, phase, question } of calls) {
      if (phase.kind === 'awaitingApproval') request(`approval ${callId} ${phase.arguments}`, phase.repeat);
      if (question) request(`question ${callId} ${question.text}`, question.repeat);
    }
    const isRoot = row.parent === undefined;
    for (const { through, stopped } of isRoot ? row.exchanges.slice(known.exchanges) : [])
      causes.push(`${stopped ? 'stopped' : 'settled'} ${through}`);
    const awaitsRetry = calls.length > 0 && (stall?.code === 'tools_failed' || stall?.code === 'instructions_failed');
    if (stall && stall.code !== known.stall && (isRoot || awaitsRetry)) causes.push(`stalled ${stall.code}`);
    known.exchanges = row.exchanges.length;
    known.stall = stall?.code;
    return causes;
  }
}

function briefOf(item: ActivityRecord): string {
  switch (item.type) {
    case 'approval':
      return `approval ${item.callId} ${item.arguments}`;
    case 'question':
      return `question ${item.callId} ${item.question.text}`;
    case 'stalled':
      return `stalled ${item.stall.code}`;
    case 'settled':
      return `${item.stopped ? 'stopped' : 'settled'} ${item.boxId}`;
    case 'skipped':
      return `skipped ${item.scheduleId}`;
  }
}
