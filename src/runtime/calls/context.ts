import type { Agent } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Journal } from '../journal/journal.js';
import { Redactor } from './redactor.js';

/** The parts of a loaded conversation that its calls, scripts and turns work on. */
export interface ConversationContext {
  readonly env: Environment;
  readonly agent: Agent;
  readonly journal: Journal;
  readonly feed: Feed;
}

export function redactorOf({ agent, journal }: Pick<ConversationContext, 'agent' | 'journal'>): Redactor {
  return new Redactor(agent.hooks, journal.control.settings.context);
}
