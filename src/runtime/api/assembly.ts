import { enginePool } from '../../engines/engine-pool.js';
import { ActivityFeed } from '../activity/activity-feed.js';
import { Subscriptions } from '../activity/subscriptions.js';
import { Actors } from '../actor/actors.js';
import type { AgentDefinition, Redact } from '../agents/agent.js';
import { Agents } from '../agents/agents.js';
import type { Environment } from '../environment.js';
import { Feeds } from '../events/feeds.js';
import { processMemory } from '../memory.js';
import { ConversationTree } from '../routing/conversation-tree.js';
import { Router } from '../routing/router.js';
import { ScheduleLoop } from '../routing/schedule-loop.js';
import { Sweeper } from '../routing/sweeper.js';
import { KeptThreads } from '../turns/kept-threads.js';
import { withDispatch } from '../workers/dispatch.js';

/** What a runtime takes from the world around it. */
export type RuntimeDependencies = Omit<Environment, 'agents' | 'engines' | 'memory'> &
  Partial<Pick<Environment, 'engines' | 'memory'>> & { readonly redact?: Redact };

/** The parts of a runtime. */
export interface Assembly {
  readonly env: Environment;
  readonly feeds: Feeds;
  readonly activity: ActivityFeed;
  readonly subscriptions: Subscriptions;
  readonly actors: Actors;
  readonly router: Router;
  readonly tree: ConversationTree;
  readonly scheduleLoop: ScheduleLoop;
}

export function assemble(dependencies: RuntimeDependencies, definitions: readonly AgentDefinition[]): Assembly {
  const { store, clock, engines = enginePool, memory = processMemory } = dependencies;
  const env = { ...dependencies, engines, memory, agents: new Agents(definitions, dependencies.redact) };
  const feeds = new Feeds(env, () => sweeper.feedWatched());
  const activity = new ActivityFeed(env);
  const actors: Actors = new Actors({
    env,
    feeds,
    keptThreads: new KeptThreads(clock),
    claim: async (id) => (store.cluster ? withDispatch(await store.claim(id)) : store.claim(id)),
    delivery: {
      createChild: (parent, child) => tree.createChild(parent, child),
      deliver: (from, id, command, signal) => tree.deliver(from, id, command, signal),
    },
    hooks: {
      taken(id) {
        sweeper.forget(id);
        void activity.pruner.pruneIfDue();
      },
      parked: (id, dueAt) => sweeper.parked(id, dueAt),
      isOrphan: (description) => sweeper.isOrphan(description),
      broken: (id) => sweeper.pause(id),
      // If the parent cannot be told now, the next attempt to load the child tells it.
      unloadable: (id, reason) => void tree.giveUpOn(id, reason).catch(() => undefined),
    },
  });
  const sweeper: Sweeper = new Sweeper(env, actors, feeds, () => scheduleLoop.wake());
  const router = new Router(env, actors, feeds, sweeper);
  const tree: ConversationTree = new ConversationTree(env, feeds, actors, router);
  const scheduleLoop: ScheduleLoop = new ScheduleLoop(env, router);
  return { env, feeds, activity, subscriptions: new Subscriptions(env, activity), actors, router, tree, scheduleLoop };
}
