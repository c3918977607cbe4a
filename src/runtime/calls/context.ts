import type { Context } from '../../base/context.js';
import type { Agent } from '../agents/agent.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Journal } from '../journal/journal.js';
import type { CurrentAgent } from './current-agent.js';
import { Redactor } from './redactor.js';

/** The parts of a loaded conversation that its calls, scripts and turns work on. */
export interface ConversationContext {
  readonly env: Environment;
  /** The present value of `currentAgent`. */
  readonly agent: Agent;
  readonly currentAgent: CurrentAgent;
  readonly journal: Journal;
  readonly feed: Feed;
}

export function redactorOf({ agent, journal }: Pick<ConversationContext, 'agent' | 'journal'>): Redactor {
  return new Redactor(agent.hooks, journal.control.settings.context);
}

/** The context to give to this agent's tools. Those from a function get no other than the one that they were made for. */
export function contextFor({ lookedUp }: Agent, journal: Journal): Context {
  return lookedUp?.context ?? journal.control.settings.context;
}
