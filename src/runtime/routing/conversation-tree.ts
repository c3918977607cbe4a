import { hasCode, messageOf } from '../../base/errors.js';
import { parseCallId, type ToolCallId } from '../../boxes/call-id.js';
import { type ChildLink, childOf } from '../../domain/calls.js';
import { type CallResult, type Command, urgentError } from '../../domain/commands.js';
import type { Overview } from '../../domain/overview.js';
import { childrenOf, descendantsOf } from '../../store/pages.js';
import { type Description, emptyConversation, type Identity, notFound } from '../../store/store.js';
import { removeSandboxFolder, sandboxFolderOf } from '../../tools/sandbox-folders.js';
import type { Actors } from '../actor/actors.js';
import { childResult } from '../actor/child-result.js';
import type { TreeDelivery } from '../actor/outbox.js';
import { isNeededBelow } from '../agents/agents.js';
import { deleteSnapshotsOf } from '../calls/change-owner.js';
import { within } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { cancelJobs, requireOnCancel } from './deleted-jobs.js';
import type { Router } from './router.js';

/** What a runtime does across a conversation, its parent and its children. */
export class ConversationTree implements TreeDelivery {
  readonly #env: Environment;
  readonly #feeds: Feeds;
  readonly #actors: Actors;
  readonly #router: Router;

  constructor(env: Environment, feeds: Feeds, actors: Actors, router: Router) {
    this.#env = env;
    this.#feeds = feeds;
    this.#actors = actors;
    this.#router = router;
  }

  async createChild(parent: Feed, { id, agent, hookedBy }: ChildLink): Promise<void> {
    const settings = { title: '', context: parent.snapshot.control.settings.context };
    const line = new Set([...(parent.snapshot.control.hookedBy ?? []), parent.agent]);
    const above = hookedBy ?? [...line].filter((name) => isNeededBelow(this.#env.agents.find(name)));
    const control = { settings, ...(above.length > 0 && { hookedBy: above }) };
    const origin = {
      agent,
      parent: parent.id,
      parentIncarnation: parent.incarnation,
      rootAgent: parent.rootAgent ?? parent.agent,
    };
    await this.#env.store.create(id, { ...emptyConversation(this.#env.clock.now(), control), ...origin });
  }

  async deliver(from: Identity, id: string, command: Command, signal?: AbortSignal): Promise<void> {
    const { store } = this.#env;
    const description = await store.describe(id);
    // A tree is deleted whole. So if the sender is still there, the ID has not passed to a new conversation.
    if (!description || !(await store.exists(from))) return;
    signal?.throwIfAborted();
    await this.#router.deliver(this.#feeds.of(description), command).catch(async (error) => {
      // A conversation is also not found while a delete, which may yet fail, is under way.
      if (!hasCode(error, 'not_found') || (await store.exists(description))) throw error;
    });
  }

  /** The descendant of `id` that made a call, if one did. */
  async makerOf(id: string, callId: ToolCallId): Promise<Feed | undefined> {
    for (const child of await childrenOf(this.#env.store, id)) {
      const isMaker = parseCallId(callId)?.session === child.session;
      const found = isMaker ? this.#feeds.of(child) : await this.makerOf(child.id, callId);
      if (found) return found;
    }
    return undefined;
  }

  /** Of the descendants that the conversation `id` waits for, retries those for which `isWanted` holds, the deepest first. */
  async retryBelow(id: string, isWanted: (child: Overview) => boolean): Promise<void> {
    const { store } = this.#env;
    const parent = await store.describe(id);
    for (const link of parent?.calls.map(childOf) ?? []) {
      // A call whose task is still on its way ends with the hold, and that stops the child.
      const child = link && link.task === undefined ? await store.describe(link.id) : undefined;
      if (!parent || !child) continue;
      await this.retryBelow(child.id, isWanted);
      if (isWanted(child)) await this.deliver(parent, child.id, { type: 'retry' });
    }
  }

  /** The conversation cannot be loaded, so a parent that waits for it gets an error result. */
  async giveUpOn(id: string, reason: unknown): Promise<void> {
    const child = await this.#env.store.describe(id);
    if (child) await this.#endParentsCall(child, childResult(id, urgentError(`It cannot go on. ${messageOf(reason)}`)));
  }

  /** Gives up a conversation and its descendants. It goes from the top down, so that a stop reaches each of them first. */
  async unload(id: string, drainMs: number): Promise<void> {
    const { store, clock } = this.#env;
    const delivering = this.#actors.find(id)?.delivering;
    if (delivering) await within(clock, drainMs, delivering);
    const description = await store.describe(id);
    if (!description) return;
    await this.#router.release(this.#feeds.of(description), drainMs);
    await Promise.all((await childrenOf(this.#env.store, id)).map((child) => this.unload(child.id, drainMs)));
  }

  /** Deletes a conversation with its descendants. A parent that waits for it gets an error result. */
  async delete(description: Description): Promise<void> {
    const found = [description, ...(await descendantsOf(this.#env.store, description.id))];
    // All at once, so that a `tools` function which hangs is waited for only once.
    const agents = new Map(
      await Promise.all(found.map(async (each) => [each.incarnation, await requireOnCancel(this.#env, each)] as const)),
    );
    // End the parent's call before deleting, or a crash between the two would leave it waiting for ever.
    const deleted = urgentError(`The conversation ${description.id} was deleted before it answered.`);
    await this.#endParentsCall(description, { ...deleted, ending: 'cancelled' });
    const tree: Description[] = [];
    // From the top down, since a loaded parent can make a new child at any moment.
    const unloadTree = async (top: Description): Promise<void> => {
      tree.push(top);
      await this.#actors.beginDelete(top);
      await Promise.all((await childrenOf(this.#env.store, top.id)).map(unloadTree));
    };
    try {
      await unloadTree(description);
      // Children are found by their parent's ID, which another delete may have freed for a new conversation.
      if (tree.length > 1 && !(await this.#env.store.exists(description))) throw notFound(description.id);
      await Promise.all(tree.map((each) => cancelJobs(this.#env, each, agents.get(each.incarnation))));
      // They go first, because nothing would find them after a crash between the two.
      await deleteSnapshotsOf(this.#env, description);
      await this.#env.store.delete(description);
    } finally {
      for (const { id } of tree) this.#actors.endDelete(id);
    }
    for (const gone of tree) this.#feeds.find(gone)?.end(notFound(gone.id));
    // An owner in another process may have begun a call between the two deletes.
    await deleteSnapshotsOf(this.#env, description);
    for (const gone of tree) await removeSandboxFolder(sandboxFolderOf(this.#env.sandboxes, gone));
  }

  async #endParentsCall(child: Description, result: CallResult): Promise<void> {
    const { id, parent } = child;
    const waiting = parent === undefined ? undefined : await this.#env.store.describe(parent);
    const call = waiting?.calls.find((open) => childOf(open)?.id === id);
    if (waiting && call) await this.deliver(child, waiting.id, { type: 'result', callId: call.callId, result });
  }
}
