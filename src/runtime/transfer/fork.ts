import { HistoryError } from '../../boxes/ledger.js';
import { restoreFile } from '../../domain/files.js';
import type { Description, Store } from '../../store/store.js';
import { Copy } from './copy.js';
import { historyOf, readPicture, snapshotOf } from './history.js';
import { emptyConversation } from './new-conversation.js';

/** Copies a conversation up to box `at`. Without `at` it takes every box, and the input that was waiting. */
export async function fork(
  store: Store,
  description: Description,
  { newId, at, now }: { readonly newId: string; readonly at: number | undefined; readonly now: number },
): Promise<void> {
  const snapshot = at === undefined ? await snapshotOf(store, description.id) : description;
  const { id, agent, boxCount } = snapshot;
  const { settings, utcOffsets, imported } = snapshot.control;
  const empty = emptyConversation(now, { settings, utcOffsets, imported });
  const copy = new Copy(store, newId, { ...empty, agent, forkedFrom: { id, at: at ?? boxCount } });
  try {
    for await (const { box, time } of historyOf(store, snapshot, at)) {
      const problem = copy.addBox({ box: await restoreFile(box, (digest) => readPicture(store, id, digest)), time });
      if (problem) throw new HistoryError(box.id, problem);
      await copy.keepUp();
    }
    await copy.finish();
  } catch (error) {
    await copy.discard();
    throw error;
  }
}
