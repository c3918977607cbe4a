import { useEffect, useState } from 'preact/hooks';
import { isReply, USER_MESSAGE } from '../../src/boxes/box.js';
import type { ConversationInfo } from '../../src/client/index.js';
import { client } from '../api.js';

const QUOTED_CHARS = 200;
/** A fork is usually made at a message. Otherwise, one is looked for among this many boxes. */
const SEARCHED_BOXES = 20;

/** By incarnation. Stored boxes never change. */
const quotes = new Map<string, string>();
/** The reads go one at a time, since a browser has only six connections to a host. */
let reading: Promise<unknown> = Promise.resolve();

/** The start of the last message that a fork took from its original. */
export function ForkPoint({ info: { id, incarnation }, at }: { info: ConversationInfo; at: number }) {
  const [quote, setQuote] = useState(quotes.get(incarnation));
  useEffect(() => {
    let isWanted = true;
    const read = async () => {
      if (!isWanted) return;
      if (!quotes.has(incarnation))
        quotes.set(incarnation, (await lastMessage(id, at, 1)) ?? (await lastMessage(id, at, SEARCHED_BOXES)) ?? '');
      setQuote(quotes.get(incarnation));
    };
    // Without the quote, the row still gives the box's number.
    reading = reading.then(read).catch(() => undefined);
    return () => {
      isWanted = false;
    };
  }, [incarnation]);
  return (
    <span class="fork-point" dir="auto">
      {quote && `“${quote}”`}
    </span>
  );
}

async function lastMessage(id: string, at: number, limit: number): Promise<string | undefined> {
  const events = await client.history(id, { before: at + 1, limit });
  const found = events.findLast(({ box }) => isReply(box) || (box.type === USER_MESSAGE && box.contents.trim()));
  return found?.box.contents.trim().slice(0, QUOTED_CHARS);
}
