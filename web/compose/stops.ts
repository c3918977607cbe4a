// A Stop is kept like a message until the server has it. It names what its user had seen, so that the server refuses one
// which arrives after a newer message.
import { hasCode } from '../../src/base/errors.js';
import { newKey } from '../../src/client/arguments.js';
import type { StopOptions } from '../../src/client/index.js';
import { client, existing, explain, mayPass } from '../api.js';
import { reportLate } from '../conversation/late-failures.js';
import { token } from '../session.js';
import { keep, Table } from './kept.js';

interface Stop {
  /** Tells one press from a later one, which takes its place. */
  readonly key: string;
  readonly title: string;
  readonly incarnation: string;
  readonly seen: NonNullable<StopOptions['seen']>;
  /** Why the last try failed. */
  readonly delay?: string;
}

/** By conversation. */
export const stops = new Table<Stop>('stop');
/** By the Stop's key. */
const underWay = new Map<string, Promise<void>>();

/** `isLive` says that the page is following the conversation, so what the user means to stop is what runs now. */
export function askToStop(id: string, stop: Omit<Stop, 'key'>, isLive: boolean): void {
  keep(stops.change(id, { ...stop, key: newKey() }));
  void deliverStop(id, isLive);
}

/** Tries the conversation's Stop, if it has one. Resolves with whether none is left. */
export async function deliverStop(id: string, isLive = false): Promise<boolean> {
  const stop = stops.rows.get(id);
  if (!stop) return true;
  const { key } = stop;
  if (token() && !underWay.has(key))
    underWay.set(
      key,
      deliver(id, stop, isLive).finally(() => underWay.delete(key)),
    );
  await underWay.get(key);
  return !stops.rows.has(id);
}

/** For so long after the press, a message that the page has yet to show is a part of what the user means to stop. */
const IN_TIME_MS = 1000;

async function deliver(id: string, stop: Stop, isLive: boolean): Promise<void> {
  const [sentAt, sentWith] = [performance.now(), token()];
  // Another tab may deliver it meanwhile, or a later Stop may take its place.
  const isKept = () => stops.rows.has(id) && stops.rows.get(id)?.key === stop.key;
  try {
    const chat = await existing(id);
    // Under another incarnation, the work that the user saw is gone.
    if (isLive || (await client.describe(id)).incarnation === stop.incarnation) {
      await chat.stop({ seen: stop.seen }).catch((error: unknown) => {
        const isInTime = isLive && isKept() && performance.now() - sentAt < IN_TIME_MS;
        return isInTime && hasCode(error, 'invalid_state') ? chat.stop() : Promise.reject(error);
      });
    }
  } catch (error) {
    if (!isKept()) return;
    if (mayPass(error) || hasCode(error, 'busy') || token() !== sentWith)
      return keep(stops.change(id, { ...stop, delay: explain(error) }));
    if (!hasCode(error, 'not_found')) reportLate(`“${stop.title}” was not stopped`, explain(error), `stop ${id}`);
  }
  if (isKept()) keep(stops.change(id, undefined));
}
