import { MeanwhileError } from '../../base/errors.js';
import { newBox, USER_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import { withChildId } from '../../boxes/child-text.js';
import { withMessageId } from '../../boxes/message.js';
import {
  approvalsOf,
  type CallRecord,
  type ChildLink,
  childOf,
  questionsOf,
  requestKeysOf,
} from '../../domain/calls.js';
import type { Command } from '../../domain/commands.js';
import { taskKey } from '../../domain/keys.js';
import { hasEnded, hasOutgoing, keepsCalls, owesReport, type Snapshot } from '../../domain/overview.js';
import { lastWordsOnTask } from '../../domain/task-words.js';
import type { Identity } from '../../store/store.js';
import { lookUpHooks } from '../agents/lookup.js';
import { recordChildChange } from '../calls/child-link.js';
import { Redactor } from '../calls/redactor.js';
import { pause } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import { recordCalledOff } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { formatRequest } from '../turns/answer-format.js';
import { recordCorrection, resultOfChild } from './child-result.js';

const RETRY_MS = 1000;
/** A `tools` function that has failed has been tried three times already. */
const TOOLS_RETRY_MS = 15_000;

/** How an actor reaches its parent and its children. Both methods resolve once their effect is stored. */
export interface TreeDelivery {
  /** Does nothing if the child exists. */
  createChild(parent: Feed, child: ChildLink): Promise<void>;
  /**
   * Does nothing if either conversation has been deleted. Rejects if `signal` aborts before the command is handed over, as
   * it could otherwise arrive after what the sender's next owner sends.
   */
  deliver(from: Identity, id: string, command: Command, signal: AbortSignal): Promise<void>;
}

/**
 * Sends the tasks, stops and reports in the stored control record to the parent and the children. Each delivery is
 * safe to repeat, and is removed from the record only afterwards, so a crash neither loses nor doubles one.
 */
export class Outbox {
  readonly #env: Environment;
  readonly #delivery: TreeDelivery;
  readonly #journal: Journal;
  readonly #feed: Feed;
  readonly #closed = new AbortController();
  #sending = false;
  #sent: Promise<void> = Promise.resolve();

  constructor(env: Environment, delivery: TreeDelivery, journal: Journal, feed: Feed) {
    this.#env = env;
    this.#delivery = delivery;
    this.#journal = journal;
    this.#feed = feed;
  }

  wake(): void {
    if (this.#sending || !hasOutgoing(this.#journal.stored)) return;
    this.#sending = true;
    // It rejects only once the actor is closing.
    this.#sent = this.#sendAll().catch(() => undefined);
  }

  /** Resolves once no delivery is under way. */
  get sent(): Promise<void> {
    return this.#sent;
  }

  close(): void {
    this.#closed.abort();
  }

  async #sendAll(): Promise<void> {
    const { signal } = this.#closed;
    while (hasOutgoing(this.#journal.stored)) {
      signal.throwIfAborted();
      const errors = await this.#sendOnce(this.#journal.stored);
      if (errors.length === 0) continue;
      signal.throwIfAborted();
      const code = errors[0] instanceof MeanwhileError ? errors[0].code : undefined;
      this.#env.logger?.warn({ conversation: this.#feed.id, code }, 'not delivered');
      await pause(this.#env.clock, code === 'tools_failed' ? TOOLS_RETRY_MS : RETRY_MS, signal);
    }
    this.#sending = false;
  }

  /** Returns what went wrong. Passes never overlap, so a child gets its task before it is told to stop. */
  async #sendOnce(stored: Snapshot): Promise<unknown[]> {
    const stops = await Promise.allSettled(
      (stored.control.childrenToStop ?? []).map(({ id, callId }) => this.#stopTask(id, callId)),
    );
    this.#closed.signal.throwIfAborted();
    const others = await Promise.allSettled([
      ...stored.calls.map((call) => this.#giveTask(call)),
      owesReport(stored) && this.#report(stored),
    ]);
    return [...stops, ...others].flatMap((sent) => (sent.status === 'rejected' ? [sent.reason] : []));
  }

  #deliver(id: string, command: Command): Promise<void> {
    return this.#delivery.deliver(this.#feed, id, command, this.#closed.signal);
  }

  async #stopTask(id: string, callId: ToolCallId): Promise<void> {
    await this.#deliver(id, { type: 'withdraw', callId });
    await this.#journal.step(() => this.#journal.record.childStopped(callId));
  }

  async #giveTask(call: CallRecord): Promise<void> {
    const { callId } = call;
    const child = childOf(call);
    if (child?.task === undefined) return;
    // Its result is being written. The next pass would find the same record, and give that write no time to end.
    if (!this.#journal.record.call(callId)) return this.#journal.step(() => {});
    await this.#delivery.createChild(this.#feed, child);
    const { output } = child;
    const boxes = [withMessageId(newBox(USER_MESSAGE, child.task), callId), ...(output ? [formatRequest(output)] : [])];
    await this.#deliver(child.id, {
      type: 'send',
      boxes,
      key: { name: taskKey(callId), message: { digest: callId, messageId: callId } },
      reportTo: callId,
      context: this.#journal.stored.control.settings.context,
      timeZone: this.#journal.stored.control.settings.timeZone,
      output,
    });
    await this.#journal.step(() => recordChildChange(this.#journal, callId, { task: undefined }));
  }

  async #report(stored: Snapshot): Promise<void> {
    const journal = this.#journal;
    const { id, parent } = this.#feed;
    const { reportTo } = stored.control;
    if (!reportTo || parent === undefined) throw new Error('A report is owed to nobody.');
    const { callId, words, decisions: childDecisions } = reportTo;
    const history = journal.state.boxes();
    // The parent's owner redacts what it is told, but lacks the hooks of agents that functions name until it has called those.
    const needsRedactor = stored.control.hookedBy?.some((name) => !this.#env.agents.find(name));
    if (hasEnded(stored)) {
      const result = await resultOfChild(id, stored, lastWordsOnTask(history, reportTo, { through: stored.boxCount }));
      if ('problems' in result) return journal.step(() => recordCorrection(journal, reportTo, result.problems));
      const redactor = needsRedactor && (await this.#redactorOf(parent));
      const told = { ...(redactor ? redactor.result(result) : result), childDecisions };
      await this.#deliver(parent, { type: 'result', callId, result: told });
      await journal.step(() => this.#taskEnded(callId));
    } else if (keepsCalls(stored) && !reportTo.toldOfStall) {
      const message = withChildId(
        id,
        `It has stalled, and keeps its open calls until a person retries it. ${stored.stall?.message}`,
      );
      await this.#deliver(parent, { type: 'progress', callId, message, wake: true });
      await journal.step(() => journal.state.stalled() && journal.record.reportChanged(callId, { toldOfStall: true }));
    } else if (words !== undefined) {
      const text = history[words - 1]?.contents ?? '';
      const redactor = needsRedactor && (await this.#redactorOf(parent));
      await this.#deliver(parent, { type: 'words', callId, boxId: words, text: redactor ? redactor.text(text) : text });
      const told = () =>
        journal.control.reportTo?.words === words && journal.record.reportChanged(callId, { words: undefined });
      await journal.step(told);
    } else {
      const approvals = approvalsOf(stored.calls, id);
      const questions = questionsOf(stored.calls, id);
      await this.#deliver(parent, { type: 'approvals', callId, approvals, questions, childDecisions });
      await journal.step(() => journal.record.reportChanged(callId, { approvals: requestKeysOf(stored.calls) }));
    }
  }

  /** Gives nothing if every process that can own the conversation has its hooks. */
  async #redactorOf(id: string): Promise<Redactor | undefined> {
    const env = this.#env;
    const description = await env.store.describe(id);
    if (!description?.control.hookedBy?.some((name) => !env.agents.find(name))) return undefined;
    const { control } = description;
    return new Redactor(await lookUpHooks(env, description, control, this.#closed.signal), control.settings.context);
  }

  #taskEnded(callId: ToolCallId): void {
    const journal = this.#journal;
    if (journal.control.reportTo?.callId !== callId) return;
    // After a stall has been reported, no stop of the parent could reach the calls that are still open here.
    for (const open of journal.state.stalled() ? journal.calls : []) recordCalledOff(journal, open.callId, 'stall');
    journal.record.taskEnded();
  }
}
