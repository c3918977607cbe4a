import { hasCode } from '../../base/errors.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { ChildLink, Control } from '../../domain/control.js';
import { childOf, dueAtOf, isUnfinished } from '../../domain/control.js';
import type { Description } from '../../store/store.js';
import { notFound } from '../../store/store.js';
import type { Actors } from '../actor/actors.js';
import type { Command } from '../actor/commands.js';
import type { TreeDelivery } from '../actor/outbox.js';
import type { Router } from '../actor/router.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Feeds } from '../events/feeds.js';
import { refusal } from '../journal/call-records.js';
import { emptyConversation } from '../transfer/new-conversation.js';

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

  async createChild(parent: Feed, { id, agent }: ChildLink): Promise<void> {
    const empty = emptyConversation(this.#env.clock.now());
    const settings = { ...empty.control.settings, context: parent.snapshot.control.settings.context };
    await this.#env.store.create(id, { ...empty, agent, parent: parent.id, control: { ...empty.control, settings } });
  }

  async deliver(id: string, command: Command, signal: AbortSignal): Promise<void> {
    try {
      await this.command(id, command, signal);
    } catch (error) {
      // A conversation is also not found while a delete, which may yet fail, is under way.
      if (!hasCode(error, 'not_found') || (await this.#env.store.describe(id))) throw error;
    }
  }

  /** Gives a command to any conversation. */
  async command(id: string, command: Command, signal?: AbortSignal): Promise<boolean> {
    const description = await this.#env.store.describe(id);
    if (!description) throw notFound(id);
    signal?.throwIfAborted();
    // In a cluster the command is stored for a node that has the agent.
    if (!this.#env.store.cluster) this.#env.agents.get(description.agent);
    return this.#router.command(this.#feeds.of(description), command);
  }

  /** A conversation that is opened resumes the children that it waits for, which a crash may have left without an owner. */
  async resumeChildren({ calls }: Control): Promise<void> {
    for (const link of calls.map(childOf)) {
      const child = link && (await this.#env.store.describe(link.id));
      if (!child || !this.#env.agents.find(child.agent)) continue;
      const hasWork = isUnfinished(child.control) || child.posted || dueAtOf(child.control) !== undefined;
      if (hasWork && !child.owned) await this.#router.resume(child.id);
      await this.resumeChildren(child.control);
    }
  }

  /** Loads the conversation, and each child that it waits for, if there is something to do now and nobody is doing it. */
  async resumeOwnerless(id: string): Promise<void> {
    const { store, agents, clock } = this.#env;
    const loaded = this.#actors.find(id)?.feed.snapshot;
    const stored = loaded ? undefined : await store.describe(id);
    if (stored && !stored.owned && agents.find(stored.agent)) {
      const isDue = (dueAtOf(stored.control) ?? Number.POSITIVE_INFINITY) <= clock.now();
      if (isUnfinished(stored.control) || stored.posted || isDue) await this.#router.resume(id);
    }
    for (const child of (loaded ?? stored)?.control.calls.map(childOf) ?? [])
      if (child) await this.resumeOwnerless(child.id);
  }

  /** The descendant of `id` that made a call, if one did. */
  async makerOf(id: string, callId: ToolCallId): Promise<string | undefined> {
    for (const child of await this.#children(id)) {
      const found = callId.startsWith(`${child.session}/`) ? child.id : await this.makerOf(child.id, callId);
      if (found !== undefined) return found;
    }
    return undefined;
  }

  /** Deletes a conversation with its descendants. A parent that waits for it gets an error result. */
  async delete({ id, parent }: Description): Promise<void> {
    const waiting = parent === undefined ? undefined : await this.#env.store.describe(parent);
    const call = waiting?.control.calls.find((open) => childOf(open)?.id === id);
    // End the parent's call before deleting, or a crash between the two would leave it waiting for ever.
    if (waiting && call && !waiting.damage) {
      const result = {
        ...refusal(`The conversation ${id} was deleted before it answered.`),
        ending: 'cancelled',
      } as const;
      await this.command(waiting.id, { type: 'result', callId: call.callId, result }).catch((error) => {
        if (!hasCode(error, 'store_damaged')) throw error;
      });
    }
    const ids: string[] = [];
    // From the top down, since a loaded parent can make a new child at any moment.
    const unloadTree = async (top: string): Promise<void> => {
      ids.push(top);
      await this.#actors.beginDelete(top);
      await Promise.all((await this.#children(top)).map((child) => unloadTree(child.id)));
    };
    try {
      await unloadTree(id);
      await this.#env.store.delete(id);
    } finally {
      for (const each of ids) this.#actors.endDelete(each);
    }
    for (const gone of ids) this.#feeds.find(gone)?.end(notFound(gone));
  }

  #children(parent: string): Promise<Description[]> {
    return this.#env.store.list({ parent, limit: Number.MAX_SAFE_INTEGER });
  }
}
