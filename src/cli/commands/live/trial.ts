import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { messageOf } from '../../../base/errors.js';
import { AGENT_MESSAGE, AGENT_RESPONSE } from '../../../boxes/box.js';
import { readToolBox } from '../../../boxes/tool-boxes.js';
import type { Provider } from '../../../codex/provider.js';
import { type Conversation, type ConversationStatus, type OpenCall, type Tool, tool } from '../../../index.js';
import { withDefaultAgent } from '../../../runtime/agents/agents.js';
import { Runtime } from '../../../runtime/api/runtime.js';
import { systemClock } from '../../../runtime/clock.js';
import { LimitsSchema } from '../../../runtime/limits.js';
import { SqliteStore } from '../../../store/sqlite/store.js';
import { oneLine } from '../../output/terminal.js';
import { Meter } from './meter.js';

export const MOST_REQUESTS = 8;
/** A conversation can look idle for a moment between a quick tool's result and the request that follows it. */
const REST_MS = 200;

export interface Task {
  /** What a model that passes has done. */
  readonly claim: string;
  /** The requests that a perfect model needs. */
  readonly fewest: number;
  /** Returns the evidence that the claim holds, or throws the evidence that it does not. */
  run(trial: Trial): Promise<string>;
}

export interface Verdict {
  readonly passed: boolean;
  readonly evidence: string;
  readonly requests: number;
}

export interface TrialOptions {
  readonly provider: Provider;
  /** A data folder of the trial's own. */
  readonly data: string;
  readonly model?: string;
  readonly effort?: string;
  /** Ends the trial as a failure, with the signal's reason as its evidence. */
  readonly signal: AbortSignal;
}

/** A tool that runs until the task ends it. */
export interface Job {
  readonly tool: Tool;
  finish(result: string): void;
}

/** One run of one task: a runtime with the task's tools, and the means to drive a conversation and to read it. */
export class Trial {
  readonly #options: TrialOptions;
  readonly #meter: Meter;
  readonly #signal: AbortSignal;
  /** The names of the jobs that the task has not finished. */
  readonly #jobs = new Set<string>();
  #runtime: Runtime | undefined;

  private constructor(options: TrialOptions) {
    this.#options = options;
    this.#meter = new Meter(options.provider, MOST_REQUESTS);
    this.#signal = AbortSignal.any([options.signal, this.#meter.signal]);
  }

  static async score(task: Task, options: TrialOptions): Promise<Verdict> {
    const trial = new Trial(options);
    const outcome = await task.run(trial).then(
      (evidence) => ({ passed: true, evidence }),
      (error) => ({ passed: false, evidence: messageOf(error) }),
    );
    await trial.#runtime?.close({ drainMs: 0 });
    return { ...outcome, requests: trial.requests };
  }

  get requests(): number {
    return this.#meter.requests;
  }

  /** Opens the task's conversation. A second time, it first closes the runtime, as a restart of the host does. */
  async open(tools: readonly Tool[]): Promise<Conversation> {
    await this.#runtime?.close({ drainMs: 0 });
    const { data, model, effort } = this.#options;
    const parts = { limits: LimitsSchema.parse({}), provider: this.#meter.provider, clock: systemClock };
    this.#runtime = new Runtime(
      { ...parts, store: await SqliteStore.open(data) },
      withDefaultAgent({ tools, model, effort }),
    );
    return this.#runtime.conversation('task');
  }

  async fork(chat: Conversation): Promise<Conversation> {
    if (!this.#runtime) throw new Error('No conversation is open.');
    return this.#runtime.conversation((await this.#runtime.fork(chat.id, 'fork')).id);
  }

  job(name: string, description: string): Job {
    const ends = new EventEmitter().setMaxListeners(0);
    this.#jobs.add(name);
    return {
      tool: tool({
        name,
        description,
        input: z.object({}),
        run: async (_input, { signal }) => (await once(ends, 'result', { signal }))[0],
      }),
      finish: (result) => {
        this.#jobs.delete(name);
        ends.emit('result', result);
      },
    };
  }

  /** Sends a message, and returns all that the model says until it is idle. */
  async say(chat: Conversation, message: string): Promise<string> {
    const seen = (await chat.boxes()).length;
    await chat.send(message);
    return this.wordsSince(chat, seen);
  }

  /** All that the model says after the first `seen` boxes, until it is idle. */
  async wordsSince(chat: Conversation, seen: number): Promise<string> {
    await this.rest(chat);
    const boxes = (await chat.boxes()).slice(seen);
    const words = boxes.filter(({ type }) => type === AGENT_RESPONSE || type === AGENT_MESSAGE);
    return words.map(({ contents }) => contents).join('\n');
  }

  /** Resolves once the model has only unfinished jobs to wait for, or nothing. */
  async rest(chat: Conversation): Promise<void> {
    const idle = ({ state, calls }: ConversationStatus) => {
      // A model may start a job from a script, which then waits only for its own calls.
      const scripts = new Set(calls.map(({ parent }) => parent));
      const waits = ({ name, callId }: OpenCall) => this.#jobs.has(name) || scripts.has(callId);
      return state === 'quiet' || (state === 'waiting' && calls.every(waits));
    };
    for await (const event of chat.events({ signal: this.#signal })) {
      if (event.type !== 'status') continue;
      const { stall } = event.status;
      if (stall) throw new Error(`it stalled: ${stall.message} [${stall.code}]`);
      if (!idle(event.status)) continue;
      await sleep(REST_MS);
      if (idle(chat.status()) && !this.#signal.aborted) return;
    }
    const { retry } = chat.status();
    if (retry) throw new Error(`${messageOf(this.#signal.reason)}, while it waited to retry: ${retry.message}`);
    const called = oneLine((await callsOf(chat)).join(', ') || 'nothing');
    throw new Error(`${messageOf(this.#signal.reason)}, having called ${called}`);
  }
}

/** The name of each tool that the model or one of its scripts has called, in order. */
export async function callsOf(chat: Conversation): Promise<string[]> {
  return (await chat.boxes()).map(readToolBox).flatMap((box) => (box?.kind === 'call' ? box.name : []));
}
