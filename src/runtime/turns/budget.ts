// A request stores an estimate of its size before it starts, and only then reads what its tree has counted. So of two
// that start at once, in any processes, at least one sees the other.

import { tokensUnderWay } from '../../domain/overview.js';
import { ancestorsOf, descendantsOf } from '../../store/pages.js';
import type { ConversationContext } from '../calls/context.js';
import { pause } from '../clock.js';
import { KeyedQueue } from '../keyed-queue.js';
import { StallError } from './failures.js';

/** What a response is taken to cost, with its reasoning, until the provider reports it. */
const OUTPUT_TOKENS = 4000;
const POLL_MS = 100;

/** A conversation that has a budget. */
interface Limited {
  readonly id: string;
  readonly incarnation: string;
  readonly tokens: number;
}

/** The requests that wait under each budget in this process, by its incarnation. Only the first of them polls. */
const waiting = new KeyedQueue();

/**
 * Call it before each request. It waits while the requests under way may use up the budget of the conversation, or of one
 * above it, and throws `budget_exceeded` once that is spent.
 */
export async function admitRequest(
  context: ConversationContext,
  inputTokens: number,
  signal: AbortSignal,
): Promise<void> {
  const { env, journal } = context;
  const limits = await limitsOf(context);
  if (!limits[0]) return;
  const estimate = inputTokens + OUTPUT_TOKENS;
  const reserve = (tokens?: number) => journal.step(() => journal.record.requestEstimated(tokens), signal);
  await reserve(estimate);
  const fit = limits.map(async ({ id, tokens }) => (await env.store.tokensOfTree(id)).counted - estimate < tokens);
  if ((await Promise.all(fit)).every(Boolean)) return;

  await reserve(undefined);
  await waiting.run(limits[0].incarnation, async () => {
    for (;;) {
      signal.throwIfAborted();
      if (await hasRoom(context)) {
        await reserve(estimate);
        if (await hasRoom(context)) return;
        await reserve(undefined);
      }
      // Add jitter: two processes that look at the same moment would each make way for the other again.
      await pause(env.clock, POLL_MS * (1 + Math.random()), signal);
    }
  });
}

/** The nearest first. */
async function limitsOf({ env, agent: { lookedUp }, journal, feed }: ConversationContext): Promise<Limited[]> {
  const agents = lookedUp?.agents ?? env.agents;
  const own = { id: feed.id, incarnation: feed.incarnation, agent: feed.agent, control: journal.control };
  return [own, ...(await ancestorsOf(env.store, feed.parent))].flatMap(({ id, incarnation, agent, control }) => {
    const budget = control.settings.budget ?? agents.find(agent)?.budget;
    return budget ? { id, incarnation, tokens: budget.tokens } : [];
  });
}

/** Reads each conversation of the tree, as the store's sum cannot tell what is spent from what is estimated. */
async function hasRoom(context: ConversationContext): Promise<boolean> {
  const { env, feed } = context;
  let fits = true;
  for (const { id, tokens } of await limitsOf(context)) {
    let spent = (await env.store.tokensOfTree(id)).deleted;
    let underWay = 0;
    const top = await env.store.describe(id);
    for (const each of top ? [top, ...(await descendantsOf(env.store, id))] : []) {
      spent += each.control.usage.inputTokens + each.control.usage.outputTokens;
      // The request of an owner that has died will never end.
      if (each.owned && each.id !== feed.id) underWay += tokensUnderWay(each);
    }
    if (spent >= tokens) {
      const who = id === feed.id ? 'This conversation' : `The conversation ${JSON.stringify(id)}`;
      const problem = `${who} and its children have used ${spent} tokens, and its budget is ${tokens}.`;
      throw new StallError('budget_exceeded', `${problem} Raise the budget with update, then retry.`);
    }
    fits &&= spent + underWay < tokens;
  }
  return fits;
}
