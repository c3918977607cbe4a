import { newBox, numbered, USER_MESSAGE } from '../../../boxes/box.js';
import { type Description, type InboxEntry, notFound, type Store, type TimedBox } from '../../../store/store.js';
import { pagesOf } from '../../shared/pages.js';

/**
 * The boxes up to `through`. Without it, the whole history and then the input that was waiting to join it, which is the
 * history that a crash at that moment would leave. Stored boxes never change, so later writes do not show.
 */
export async function* historyOf(store: Store, description: Description, through?: number): AsyncGenerator<TimedBox> {
  const { id, session, boxCount, updatedAt } = description;
  for await (const page of pagesOf(store, id, 0, through ?? boxCount)) yield* page;
  // If the conversation was deleted meanwhile, the pages ended early or came from a new one with the same ID.
  if ((await store.describe(id))?.session !== session) throw notFound(id);
  if (through !== undefined) return;
  for (const [index, { box, at }] of waitingInput(description).entries()) {
    yield { box: numbered(boxCount + index + 1, box), time: { from: at, to: Math.max(at, updatedAt) } };
  }
}

function waitingInput({ inbox, posted = [], updatedAt }: Description): InboxEntry[] {
  const texts = posted.filter((text) => text !== null);
  return [...inbox, ...texts.map((text) => ({ box: newBox(USER_MESSAGE, text), at: updatedAt }))];
}

/** Rejects if the picture is gone, which means that its conversation has been deleted. */
export async function readPicture(store: Store, id: string, digest: string): Promise<string> {
  const picture = await store.readFile(id, digest);
  if (picture === undefined) throw notFound(id);
  return picture;
}
