import { ancestorsOf } from '../../store/pages.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { Journal } from '../journal/journal.js';
import { StallError } from './failures.js';

/** Throws `budget_exceeded` if the conversation, or one above it, has used up its budget. Call it before each request. */
export async function checkBudget({ store, agents }: Environment, journal: Journal, feed: Feed): Promise<void> {
  const own = { id: feed.id, agent: feed.agent, control: journal.control };
  const budgetOf = ({ agent, control }: typeof own) => control.settings.budget ?? agents.find(agent)?.budget;
  const limited = [own, ...(await ancestorsOf(store, feed.parent))].filter(budgetOf);
  // The store does the counting, so the latest usage must be in it.
  if (limited.length > 0) await journal.step(() => {});
  for (const conversation of limited) {
    const [used, budget = 0] = [await store.tokensOfTree(conversation.id), budgetOf(conversation)?.tokens];
    if (used < budget) continue;
    const who = conversation === own ? 'This conversation' : `The conversation ${JSON.stringify(conversation.id)}`;
    const problem = `${who} and its children have used ${used} tokens, and its budget is ${budget}.`;
    throw new StallError('budget_exceeded', `${problem} Raise the budget with update, then retry.`);
  }
}
