import { readFileReference } from '../../../store/files.js';
import type { Description, NewConversation, Store, TimedBox } from '../../../store/store.js';
import { historyOf, readPicture, snapshotOf } from './history.js';
import { conversationFrom } from './new-conversation.js';

/** A copy of a conversation up to box `at`. Without `at` it has every box, and the input that was waiting. */
export async function forkOf(
  store: Store,
  description: Description,
  at: number | undefined,
  now: number,
): Promise<NewConversation> {
  const snapshot = at === undefined ? await snapshotOf(store, description.id) : description;
  const { id, agent, boxCount } = snapshot;
  const history: TimedBox[] = [];
  const files = new Map<string, Buffer>();
  for await (const timed of historyOf(store, snapshot, at)) {
    history.push(timed);
    const digest = readFileReference(timed.box)?.digest;
    if (digest !== undefined && !files.has(digest))
      files.set(digest, Buffer.from(JSON.stringify(await readPicture(store, id, digest))));
  }
  const { settings, utcOffsets, imported } = snapshot.control;
  const copy = conversationFrom(history, now, { settings, utcOffsets, imported });
  return { ...copy, agent, forkedFrom: { id, at: at ?? boxCount }, files: new Map([...files, ...copy.files]) };
}
