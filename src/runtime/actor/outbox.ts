import { MeanwhileError } from '../../base/errors.js';
import type { ChatBox } from '../../boxes/box.js';
import { isReply, newBox, USER_MESSAGE } from '../../boxes/box.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { CallControl, ChildLink, Control } from '../../domain/control.js';
import { approvalsOf, childOf, findCall, hasEnded, hasOutgoing, owesReport } from '../../domain/control.js';
import type { Snapshot } from '../../store/store.js';
import { failed, succeeded } from '../../tools/outcome.js';
import { recordChildChange } from '../calls/child-link.js';
import type { Environment } from '../environment.js';
import type { Feed } from '../events/feed.js';
import type { CallResult } from '../journal/call-records.js';
import { recordResult } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import type { Command } from './commands.js';

const RETRY_MS = 1000;

/** How an actor reaches its parent and its children. Both methods resolve once their effect is stored. */
export interface TreeDelivery {
  /** Does nothing if the child exists. */
  createChild(parent: Feed, child: ChildLink): Promise<void>;
  /**
   * Does nothing if the conversation has been deleted. Rejects if `signal` aborts before the command is handed over, as it
   * could otherwise arrive after what the sender's next owner sends.
   */
  deliver(id: string, command: Command, signal: AbortSignal): Promise<void>;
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
  readonly #onUndeliverable: () => void;
  readonly #closed = new AbortController();
  #sending = false;
  #sent: Promise<void> = Promise.resolve();

  /** `onUndeliverable` is called when only another runtime can deliver something, because this one lacks the agent. */
  constructor(env: Environment, delivery: TreeDelivery, journal: Journal, feed: Feed, onUndeliverable: () => void) {
    this.#env = env;
    this.#delivery = delivery;
    this.#journal = journal;
    this.#feed = feed;
    this.#onUndeliverable = onUndeliverable;
  }

  wake(): void {
    if (this.#sending || !hasOutgoing(this.#journal.stored.control)) return;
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
    while (hasOutgoing(this.#journal.stored.control)) {
      signal.throwIfAborted();
      const errors = await this.#sendOnce(this.#journal.stored);
      if (errors.length === 0) continue;
      signal.throwIfAborted();
      const code = errors[0] instanceof MeanwhileError ? errors[0].code : undefined;
      this.#env.logger?.warn({ conversation: this.#feed.id, code }, 'not delivered');
      if (code === 'unknown_agent') return this.#onUndeliverable();
      await this.#journal.until(() => false, signal, RETRY_MS);
    }
    this.#sending = false;
  }

  /** Returns what went wrong. Rounds never overlap, so a child gets its task before it is told to stop. */
  async #sendOnce({ control, boxCount }: Snapshot): Promise<unknown[]> {
    const stops = await Promise.allSettled(
      (control.childrenToStop ?? []).map(({ id, callId }) => this.#withdraw(id, callId)),
    );
    this.#closed.signal.throwIfAborted();
    const others = await Promise.allSettled([
      ...control.calls.map((call) => this.#giveTask(call)),
      owesReport(control) && this.#report(control, boxCount),
    ]);
    return [...stops, ...others].flatMap((sent) => (sent.status === 'rejected' ? [sent.reason] : []));
  }

  #deliver(id: string, command: Command): Promise<void> {
    return this.#delivery.deliver(id, command, this.#closed.signal);
  }

  async #withdraw(id: string, callId: ToolCallId): Promise<void> {
    await this.#deliver(id, { type: 'withdraw', callId });
    await this.#journal.step(() => this.#journal.record.childStopped(callId));
  }

  async #giveTask(call: CallControl): Promise<void> {
    const { callId } = call;
    const child = childOf(call);
    if (child?.task === undefined) return;
    // Its result is being written. The next round would find the same record, and give that write no time to end.
    if (!findCall(this.#journal.control, callId)) return this.#journal.step(() => {});
    await this.#delivery.createChild(this.#feed, child);
    const boxes = [newBox(USER_MESSAGE, child.task)];
    await this.#deliver(child.id, {
      type: 'send',
      boxes,
      key: { name: `task ${callId}`, digest: callId },
      reportTo: callId,
    });
    await this.#journal.step(() => recordChildChange(this.#journal, callId, { task: undefined }));
  }

  async #report(control: Control, boxCount: number): Promise<void> {
    const { id, parent } = this.#feed;
    if (!control.reportTo || parent === undefined) throw new Error('A report is owed to nobody.');
    const { callId, afterBoxId } = control.reportTo;
    const approvals = hasEnded(control) ? undefined : approvalsOf(control, id);
    const result = () => resultOfChild(id, control, this.#journal.state.boxes().slice(afterBoxId, boxCount));
    await this.#deliver(
      parent,
      approvals ? { type: 'approvals', callId, approvals } : { type: 'result', callId, result: result() },
    );
    const journal = this.#journal;
    await journal.step(() => {
      // After a stall has been reported, no stop of the parent could reach the calls that are still open here.
      const orphans =
        !approvals && journal.control.stall && journal.control.reportTo?.callId === callId ? journal.control.calls : [];
      const cancelled = {
        ...failed('Cancelled, as the task ended in a stall. It may have done a part of its work.'),
        ending: 'cancelled',
      } as const;
      for (const orphan of orphans) recordResult(journal, orphan.callId, cancelled);
      journal.record.reported(
        callId,
        approvals?.map((approval) => approval.callId),
      );
    });
  }
}

/** The result of a sub-agent's call, which names the child so that the model can continue it. */
export function childResult(child: string, outcome: CallResult): CallResult {
  return { ...outcome, child, text: `Conversation: ${child}\n${outcome.text}` };
}

function resultOfChild(id: string, { stall, stoppedAt }: Control, sinceTask: readonly ChatBox[]): CallResult {
  if (stall) return childResult(id, failed(`It has stalled with ${stall.code}. ${stall.message}`));
  if (stoppedAt >= (sinceTask[0]?.id ?? 0))
    return childResult(id, { ...failed('It was stopped before it answered.'), ending: 'stopped' });
  return childResult(id, succeeded(sinceTask.findLast(isReply)?.contents ?? 'It ended without a word.'));
}
