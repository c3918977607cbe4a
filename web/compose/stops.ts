// A Stop is kept like a message until the server has it. It names what its user had seen, so that the server refuses one
// which arrives after a newer message.
import { hasCode } from '../../src/base/errors.js';
import type { StopOptions } from '../../src/client/index.js';
import { client, existing, explain, mayPass } from '../api.js';
import { reportLate } from '../conversation/late-failures.js';
import { token } from '../session.js';
import { keep, Table } from './kept.js';

interface Stop {
  readonly title: string;
  readonly incarnation: string;
  readonly seen: NonNullable<StopOptions['seen']>;
  /** Why the last try failed. */
  readonly delay?: string;
}

/** By conversation. */
export const stops = new Table<Stop>('stop');
const underWay = new Map<string, Promise<void>>();

/** `isLive` says that the page is following the conversation, so what the user means to stop is what runs now. */
export function askToStop(id: string, stop: Stop, isLive: boolean): void {
  keep(stops.change(id, stop));
  void deliverStop(id, isLive);
}

/** Tries the conversation's Stop, if it has one. Resolves with whether none is left. */
export async function deliverStop(id: string, isLive = false): Promise<boolean> {
  const stop = stops.rows.get(id);
  if (stop && token() && !underWay.has(id))
    underWay.set(
      id,
      deliver(id, stop, isLive).finally(() => underWay.delete(id)),
    );
  await underWay.get(id);
  return !stops.rows.has(id);
}

/** For so long after the press, a message that the page has yet to show is a part of what the user means to stop. */
const IN_TIME_MS = 1000;

async function deliver(id: string, stop: Stop, isLive: boolean): Promise<void> {
  const [sentAt, sentWith] = [performance.now(), token()];
  try {
    const chat = await existing(id);
    // Under another incarnation, the work that the user saw is gone.
    if (isLive || (await client.describe(id)).incarnation === stop.incarnation) {
      await chat.stop({ seen: stop.seen }).catch((error: unknown) => {
        const isInTime = isLive && performance.now() - sentAt < IN_TIME_MS;
        return isInTime && hasCode(error, 'invalid_state') ? chat.stop() : Promise.reject(error);
      });
    }
  } catch (error) {
    // Another tab may have delivered it meanwhile.
    const kept = stops.rows.get(id);
    if (!kept) return;
    if (mayPass(error) || hasCode(error, 'busy') || token() !== sentWith)
      return keep(stops.change(id, { ...kept, delay: explain(error) }));
    if (!hasCode(error, 'not_found')) reportLate(`“${stop.title}” was not stopped`, explain(error), `stop ${id}`);
  }
  keep(stops.change(id, undefined));
}
