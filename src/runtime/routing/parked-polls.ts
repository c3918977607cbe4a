import { setMaxListeners } from 'node:events';
import type { ToolCallId } from '../../boxes/call-id.js';
import { type CallRecord, pollOf } from '../../domain/calls.js';
import { isUnfinished, nextDeadline, nextPoll, nextWake } from '../../domain/overview.js';
import type { Description } from '../../store/store.js';
import { knownAgent, lineageOf, lookUpAgent } from '../agents/lookup.js';
import { hasNews } from '../calls/polls.js';
import type { Environment } from '../environment.js';

/** Each poll of a parked conversation is a write, so a shorter interval is stretched to this. */
const LEAST_INTERVAL_MS = 1000;

interface PollHooks {
  news(id: string, callId: ToolCallId): Promise<unknown>;
  /** The tool is not to be had here. Another process may have it. */
  cannotPoll(id: string): void;
}

/** Whether a poll is due, and nothing that needs the conversation's history. */
export function needsOnlyPolls(stored: Description, now: number): boolean {
  const isDue = (at: number | undefined) => at !== undefined && at <= now;
  return (
    isDue(nextPoll(stored)) && !(isDue(nextDeadline(stored)) || isUnfinished(stored) || stored.posted || stored.damage)
  );
}

/**
 * Polls the jobs of conversations that have no owner, without loading them. The time of the next poll is stored first, under
 * the lease, so of several processes only one makes each poll. The lease is given back before the job is asked.
 */
export class ParkedPolls {
  readonly #env: Environment;
  readonly #hooks: PollHooks;
  readonly #closed = new AbortController();
  /** A job that is slow to answer misses the polls that fall due meanwhile. */
  readonly #underWay = new Set<string>();

  constructor(env: Environment, hooks: PollHooks) {
    this.#env = env;
    this.#hooks = hooks;
    setMaxListeners(0, this.#closed.signal);
  }

  /** Starts the polls that are due, and resolves with when the conversation next needs looking at. Rejects as `claim` does. */
  async start(id: string): Promise<number | undefined> {
    const { store, clock } = this.#env;
    const lease = await store.claim(id);
    try {
      const stored = lease.description;
      const now = clock.now();
      if (!needsOnlyPolls(stored, now)) return isUnfinished(stored) || stored.posted ? now : nextWake(stored);
      const calls = stored.calls.map((call) => withNextPoll(call, now));
      const overview = { owed: stored.owed, stall: stored.stall, control: stored.control, calls };
      const nothingElse = { boxes: [], drained: false, inbox: [], keys: new Map(), files: new Map(), exchanges: [] };
      // A poll is no change that should move the conversation in a list.
      await lease.commit({ at: stored.updatedAt, overview, ...nothingElse });
      for (const [index, call] of stored.calls.entries()) if (call !== calls[index]) void this.#poll(stored, call);
      return nextWake(overview);
    } finally {
      await lease.release();
    }
  }

  close(): void {
    this.#closed.abort();
  }

  async #poll(stored: Description, call: CallRecord): Promise<void> {
    const env = this.#env;
    const { signal } = this.#closed;
    const key = `${stored.incarnation} ${call.callId}`;
    if (this.#underWay.has(key)) return;
    this.#underWay.add(key);
    try {
      const { hookedBy, settings } = stored.control;
      const lineage = await lineageOf(env.store, stored, hookedBy);
      const known = knownAgent(env.agents, lineage);
      const { context } = settings;
      const agent = known.needsLookUp ? await lookUpAgent(env.agents, lineage, { env, context, signal }) : known;
      const tool = agent.tools.find(call.name);
      if (!tool) this.#hooks.cannotPoll(stored.id);
      else if (await hasNews(tool, call, signal)) await this.#hooks.news(stored.id, call.callId);
    } catch {
      if (!signal.aborted) this.#hooks.cannotPoll(stored.id);
    } finally {
      this.#underWay.delete(key);
    }
  }
}

function withNextPoll(call: CallRecord, now: number): CallRecord {
  const poll = pollOf(call);
  if (!poll || poll.at > now || call.phase.kind !== 'deferred') return call;
  const at = Math.ceil(now + Math.max(poll.everyMs, LEAST_INTERVAL_MS));
  return { ...call, phase: { ...call.phase, poll: { ...poll, at } } };
}
