import { numbered } from '../../boxes/box.js';
import { damaged, ifWhole } from '../../store/damage.js';
import { pagesOf } from '../../store/pages.js';
import { type Description, notFound, type Store, type TimedBox } from '../../store/store.js';
import { readCommand } from '../actor/mail.js';
import { boxesOfPosted } from './posted.js';

/** A conversation at one moment. In a cluster, its inbox also has the input that no owner has collected yet. */
export async function snapshotOf(store: Store, id: string): Promise<Description> {
  const { description, commands = [] } = store.cluster
    ? ((await store.cluster.describeWithMail(id)) ?? {})
    : { description: await store.describe(id) };
  if (!description) throw notFound(id);
  let { damage } = description;
  const whole = commands.flatMap((json) => {
    const command = ifWhole(() => readCommand(json));
    if (!command) damage ??= damaged('a posted command cannot be read');
    return command ?? [];
  });
  const posted = boxesOfPosted(whole, description.control.calls).map((box) => ({ box, at: description.updatedAt }));
  return { ...description, inbox: [...description.inbox, ...posted], damage };
}

/**
 * The boxes up to `through`. Without it, the whole history and then the inbox, which is the history that the next owner
 * would have after a crash at that moment. Stored boxes never change, so later writes do not show.
 */
export async function* historyOf(store: Store, snapshot: Description, through?: number): AsyncGenerator<TimedBox> {
  const { id, session, boxCount, damage } = snapshot;
  if (damage) throw damage;
  for await (const page of pagesOf(store, id, 0, through ?? boxCount)) yield* page;
  // If the conversation was deleted meanwhile, the pages ended early or came from a new one with the same ID.
  if ((await store.describe(id))?.session !== session) throw notFound(id);
  if (through === undefined) yield* inboxOf(snapshot);
}

/** The inbox, numbered as the next boxes of history. */
export function* inboxOf({ boxCount, inbox, updatedAt }: Description): Generator<TimedBox> {
  for (const [index, { box, at }] of inbox.entries()) {
    yield { box: numbered(boxCount + index + 1, box), time: { from: at, to: Math.max(at, updatedAt) } };
  }
}

/** Rejects if the picture is gone, which means that its conversation has been deleted. */
export async function readPicture(store: Store, id: string, digest: string): Promise<string> {
  const picture = await store.readFile(id, digest);
  if (picture === undefined) throw notFound(id);
  return picture;
}
