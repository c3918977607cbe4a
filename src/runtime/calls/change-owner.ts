import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { lineageOf } from '../../base/incarnation.js';
import { ancestorsOf } from '../../store/pages.js';
import { type Description, notFound } from '../../store/store.js';
import type { ChangeOwner } from '../../tools/file-versions.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { ConversationContext } from './context.js';

/** A description reads every open call, so each call of a long list must not fetch it again. */
const roots = new WeakMap<Feed, ChangeOwner>();

/** A conversation as the owner of changes to files. `folder` is the runtime's folder of snapshots. */
export function changeOwnerOf(folder: string, { incarnation, boxCount }: Description): ChangeOwner {
  // A restore gives a new incarnation, and a delete must find the snapshots of the earlier ones too.
  const name = createHash('sha256').update(lineageOf(incarnation)).digest('hex').slice(0, 32);
  return { folder, listFolder: join(folder, 'conversations', name), incarnation, boxCount };
}

/** The owner of what a call of this conversation changes now. A sub-agent's changes belong to its root conversation. */
export async function currentChangeOwner({ env, feed }: ConversationContext): Promise<ChangeOwner | undefined> {
  if (env.snapshots === undefined) return undefined;
  const known = roots.get(feed);
  if (known) return { ...known, boxCount: feed.snapshot.boxCount };
  const root = (await ancestorsOf(env.store, feed.parent ?? feed.id)).at(-1);
  if (!root) throw notFound(feed.id);
  const identity = { id: root.id, incarnation: root.incarnation };
  const isDeleted = async () => !(await env.store.exists(identity).catch(() => true));
  const owner = { ...changeOwnerOf(env.snapshots, root), isDeleted };
  if (feed.parent === undefined) roots.set(feed, owner);
  return owner;
}

/** Erases what is kept to undo the conversation's changes. */
export async function deleteSnapshotsOf({ snapshots }: Environment, description: Description): Promise<void> {
  const owner = snapshots === undefined ? undefined : changeOwnerOf(snapshots, description);
  if (!owner || !existsSync(owner.listFolder)) return;
  await (await import('../../tools/standard/undo/owners.js')).deleteSnapshots(owner);
}
