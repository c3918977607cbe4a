import type { ConversationContext } from '../calls/context.js';
import type { RunningCalls } from '../calls/running-calls.js';
import type { TurnLoop } from '../turns/turn-loop.js';

/** The parts of an actor that commands work on. */
export interface CommandTarget
  extends Omit<ConversationContext, 'feed'>,
    Pick<RunningCalls, 'questions' | 'terminals'> {
  readonly turns: TurnLoop;
  readKey(key: string): Promise<string | undefined>;
  readParentKey(key: string): Promise<string | undefined>;
}

export function commandTargetOf(
  { env, journal, feed, currentAgent }: ConversationContext,
  { questions, terminals }: RunningCalls,
  turns: TurnLoop,
): CommandTarget {
  return {
    env,
    journal,
    currentAgent,
    get agent() {
      return currentAgent.value;
    },
    questions,
    terminals,
    turns,
    readKey: (key) => env.store.readKey(feed, key),
    async readParentKey(key) {
      const parent = feed.parent === undefined ? undefined : await env.store.describe(feed.parent);
      return parent && env.store.readKey(parent, key);
    },
  };
}
