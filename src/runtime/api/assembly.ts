import { withFile } from '../../store/pages.js';
import { Actors } from '../actor/actors.js';
import { Alarms } from '../actor/alarms.js';
import { withMail } from '../actor/mail.js';
import type { Router } from '../actor/router.js';
import { localRouter } from '../actor/router.js';
import type { AgentDefinition } from '../agents/agent.js';
import { Agents } from '../agents/agents.js';
import { builtins } from '../calls/builtins.js';
import type { Environment } from '../environment.js';
import { Feeds } from '../events/feeds.js';
import { ClusterRouter } from '../routing/router.js';
import { KeptThreads } from '../turns/kept-threads.js';
import { withDispatch } from '../workers/dispatch.js';
import { ConversationTree } from './conversation-tree.js';

/** What a runtime takes from the world around it. */
export type RuntimeDependencies = Omit<Environment, 'agents' | 'keptThreads'>;

/** The parts of a runtime. */
export interface Assembly {
  readonly env: Environment;
  readonly feeds: Feeds;
  readonly actors: Actors;
  readonly router: Router;
  readonly alarms: Alarms;
  readonly tree: ConversationTree;
}

/** Connects the parts, for one machine or for a cluster. */
export function assemble(dependencies: RuntimeDependencies, definitions: readonly AgentDefinition[]): Assembly {
  const { store, clock, logger } = dependencies;
  const { cluster } = store;
  const own = builtins({
    history: (id) => actors.use(id, (actor) => actor.history()),
    withFile: (id, box) => withFile(store, id, box),
    report: (id, callId) => actors.use(id, (actor) => actor.reportOpenCalls(callId)),
    cancel: (id, callId) => actors.use(id, (actor) => actor.apply({ type: 'cancel', callId })),
  });
  const env = { ...dependencies, agents: new Agents(definitions, own), keptThreads: new KeptThreads(clock) };
  const feeds = new Feeds(env, (id) => tree.resumeOwnerless(id));
  const alarms = new Alarms(env, (id) => router.resume(id));
  const actors: Actors = new Actors({
    env,
    feeds,
    alarms,
    claim: async (id) => (cluster ? withMail(withDispatch(await store.claim(id), store), logger) : store.claim(id)),
    delivery: {
      createChild: (parent, child) => tree.createChild(parent, child),
      deliver: (id, command, signal) => tree.deliver(id, command, signal),
    },
  });
  const router: Router = cluster ? new ClusterRouter(env, cluster, actors, feeds) : localRouter(env, actors);
  const tree: ConversationTree = new ConversationTree(env, feeds, actors, router);
  return { env, feeds, actors, router, alarms, tree };
}
