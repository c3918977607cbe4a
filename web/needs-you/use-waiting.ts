import { useEffect, useState } from 'preact/hooks';
import { client, explain } from '../api.js';
import { sleep, whileVisible } from '../ui/while-visible.js';
import { type Waiting, WaitingReader } from './read-waiting.js';

const PAGE = 25;
/** The activity tells of each new request at once. It does not tell when somebody else has dealt with one. */
const READ_EVERY_MS = 2000;
/** A script can ask thousands of times at once. */
const BETWEEN_READS_MS = 200;

/** The conversations that wait for a decision or an answer, or are stalled. */
export function useWaiting() {
  const [wanted, setWanted] = useState({ limit: PAGE });
  const [waiting, setWaiting] = useState<Waiting>();
  const [failure, setFailure] = useState<string>();
  const [reader] = useState(() => new WaitingReader());
  const [news] = useState(() => new News());
  useEffect(() => whileVisible((signal) => news.follow(signal)), []);
  useEffect(
    () =>
      whileVisible(async (signal) => {
        while (!signal.aborted) {
          const more = news.next();
          try {
            const found = await reader.read(wanted.limit);
            if (signal.aborted) return;
            setWaiting(found);
            setFailure(undefined);
          } catch (error) {
            if (!signal.aborted) setFailure(explain(error));
          }
          await Promise.all([sleep(BETWEEN_READS_MS), Promise.race([more, sleep(READ_EVERY_MS)])]);
        }
      }),
    [wanted],
  );
  return {
    waiting,
    failure,
    refresh: () => setWanted((now) => ({ ...now })),
    showMore: () => setWanted(({ limit }) => ({ limit: limit + PAGE })),
  };
}

/** Tells when the activity has a new item that needs a person. */
class News {
  #tell = () => {};

  next(): Promise<void> {
    return new Promise((resolve) => {
      this.#tell = resolve;
    });
  }

  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        for await (const _ of client.activity({ after: 'now', types: ['approval', 'question', 'stalled'], signal }))
          this.#tell();
      } catch {
        // The next read of the conversations shows any failure that lasts.
      }
      await sleep(READ_EVERY_MS);
    }
  }
}
