import { hasCode, MeanwhileError } from '../../base/errors.js';
import type { Description } from '../../store/store.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Actors } from './actors.js';
import type { Command } from './commands.js';

const FIRST_RETRY_MS = 1000;
/** How long a conversation that failed to load is left alone, at most. */
export const RETRY_LOAD_MS = 60_000;

/** `taken` means that another owner has it or it is gone, and `full` that this node has no room. */
export type Resumption = 'resumed' | 'taken' | 'full' | 'failed';

/** Takes a caller's commands to a conversation's owner. */
export interface Router {
  /** Sees to it that the conversation has an owner, if it can. */
  open(description: Description): Promise<Feed>;
  /** Updates the feed until it is at least as recent as `description`. It starts no work. */
  view(feed: Feed, description: Description): Promise<void>;
  /** Resolves once the command is stored; with false if it had no effect. */
  command(feed: Feed, command: Command): Promise<boolean>;
  /** Resolves once the feed shows every command that was stored before. */
  catchUp(feed: Feed): Promise<void>;
  /** Gives the conversation up, if it is owned here. */
  release(feed: Feed): Promise<void>;
  /** Becomes the owner, if there is none and there is room. */
  resume(id: string): Promise<Resumption>;
  resumeAll(): Promise<string[]>;
  close(): void;
}

/** Loads a conversation that may be unfinished. A failure is logged, unless it is busy, deleted or closed. */
export async function resume(env: Environment, actors: Actors, id: string): Promise<Resumption> {
  try {
    return await actors.use(id, () => 'resumed' as const);
  } catch (error) {
    if (hasCode(error, 'busy') || hasCode(error, 'closed') || hasCode(error, 'not_found')) return 'taken';
    const code = error instanceof MeanwhileError ? error.code : undefined;
    env.logger?.warn({ conversation: id, code }, 'not resumed');
    return 'failed';
  }
}

/** For a store on one machine: whoever uses a conversation becomes its owner, or is told that it is busy. */
export function localRouter(env: Environment, actors: Actors): Router {
  let cancelRetry = () => {};
  let closed = false;

  /** Those that fail to load, as on a full disk, are tried again after `pauseMs`. */
  async function resumeEach(ids: readonly string[], pauseMs: number): Promise<string[]> {
    const outcomes: Resumption[] = [];
    for (const id of ids) outcomes.push(await resume(env, actors, id));
    const failed = ids.filter((_id, index) => outcomes[index] === 'failed');
    if (failed.length > 0 && !closed) {
      cancelRetry();
      const retry = () => void resumeEach(failed, Math.min(2 * pauseMs, RETRY_LOAD_MS));
      cancelRetry = env.clock.after(pauseMs, retry, { keepAlive: false });
    }
    return ids.filter((_id, index) => outcomes[index] === 'resumed');
  }

  return {
    open: ({ id }) => actors.use(id, ({ feed }) => feed),
    view: (feed) => feed.refresh(),
    command: ({ id }, command) => actors.use(id, (actor) => actor.apply(command)),
    catchUp: ({ id }) => actors.use(id, (actor) => actor.caughtUp()),
    release: ({ id }) => actors.unload(id),
    resume: (id) => resume(env, actors, id),
    resumeAll: async () => resumeEach(await env.store.abandoned(env.agents.names), FIRST_RETRY_MS),
    close() {
      closed = true;
      cancelRetry();
    },
  };
}
