// What a conversation needs before it can have an actor.
import { hasCode, type MeanwhileError, type Stall } from '../../base/errors.js';
import { damaged } from '../../store/damage.js';
import { readBoxes } from '../../store/pages.js';
import { busy, type Description, type Lease, type TimedBox } from '../../store/store.js';
import type { Agent } from '../agents/agent.js';
import { knownAgent, type Lineage, lineageOf } from '../agents/lookup.js';
import type { Environment } from '../environment.js';
import type { Feeds } from '../events/feeds.js';
import type { Share } from '../memory.js';
import type { KeptThreads } from '../turns/kept-threads.js';
import type { TreeDelivery } from './outbox.js';

/** What an actor is given, besides the conversation that it owns. */
export interface ActorParts {
  readonly env: Environment;
  readonly feeds: Feeds;
  readonly keptThreads: KeptThreads;
  readonly delivery: TreeDelivery;
  /** Rejects with `not_found`, or with `busy` while a live owner has the conversation. */
  claim(id: string): Promise<Lease>;
  readonly hooks: {
    /** Nobody else need look after the conversation: it has been loaded, or the user has given it up. */
    taken(id: string): void;
    parked(id: string, dueAt: number | undefined): void;
    /** A write has failed for good. */
    broken(id: string): void;
    /** Whether a child whose agent is missing here is to be given up, and not left for another process. */
    isOrphan(description: Description): boolean;
    /** It is damaged, or too large. */
    unloadable(id: string, reason: MeanwhileError): void;
  };
}

/** What one actor has of its runtime. */
export interface Place {
  readonly share: Share;
  /** Asks for this much memory in all, while the conversation is read. Throws `NoRoom`. */
  reserve(bytes: number): void;
  /** The conversation leaves for lack of memory, and its scripts' engines take this much. */
  givingWay(engineBytes: number): void;
  onClosed(): void;
}

/** What a loaded conversation takes besides its boxes and its scripts' engines. */
const ACTOR_BYTES = 30_000;

/** Whether loading a conversation has failed in a way that another try will not mend. */
export function cannotBeLoaded(error: unknown): error is MeanwhileError & Stall {
  return hasCode(error, 'store_damaged') || hasCode(error, 'limit_exceeded');
}

/** The conversation's agent, with the hooks of those above it. Throws `busy` if it is better left to another process. */
function agentOf({ env, hooks }: ActorParts, description: Description, lineage: Lineage): Agent {
  const { id, rootAgent = '' } = description;
  const agent = knownAgent(env.agents, lineage);
  // Only a runtime that has the root's agent can tell that a deploy has removed one below it.
  if (agent.missing && !(env.agents.find(rootAgent) && hooks.isOrphan(description))) throw busy(id);
  return agent;
}

/** Finds the agent of a conversation that has just been claimed, and reads its history as far as there is room. */
export async function readClaimed(
  parts: ActorParts,
  description: Description,
  place: Place,
): Promise<{ agent: Agent; lineage: Lineage; history: TimedBox[]; bytes: number }> {
  const { id, damage, boxCount } = description;
  if (damage) throw damage;
  const lineage = await lineageOf(parts.env.store, description, description.control.hookedBy);
  const agent = agentOf(parts, description, lineage);
  let bytes = ACTOR_BYTES;
  const history = await readBoxes(parts.env.store, description, 0, boxCount, (read) => {
    bytes = ACTOR_BYTES + read;
    place.reserve(bytes);
  });
  // The boxes are also gone if the conversation has just been deleted. That is a lost lease, and not `not_found`,
  // because commands for a new conversation with this ID may be waiting for the same load.
  if (history.length < boxCount)
    throw (await parts.env.store.exists(description)) ? damaged(`box ${history.length + 1} is missing`, id) : busy(id);
  return { agent, lineage, history, bytes };
}
