import pLimit from 'p-limit';
import { MeanwhileError, messageOf } from '../../base/errors.js';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { ValueOutcome } from '../../domain/calls.js';
import type { Answer, LiveQuestion } from '../../tools/asking.js';
import type { Journal } from '../journal/journal.js';

/**
 * The questions of tools that are running in the conversation's owner. Each is stored with its call, so that any process can
 * show and answer it. The answer goes to the tool, and the call goes on.
 */
export class LiveQuestions {
  readonly #journal: Journal;
  readonly #open = new Map<ToolCallId, (answer: Answer) => void>();

  constructor(journal: Journal) {
    this.#journal = journal;
  }

  /** The `askPerson` of one run of a call, which `aborted` ends. */
  askerFor(callId: ToolCallId, aborted: AbortSignal) {
    const inTurn = pLimit(1);
    return <Reply>(asked: LiveQuestion<Reply>) =>
      inTurn(() => this.#ask(callId, { ...asked, signal: AbortSignal.any([asked.signal, aborted]) }));
  }

  /** Inside a step. Returns false if no tool waits for it, and throws if the tool refuses it. */
  answer(callId: ToolCallId, { status, text, json }: ValueOutcome): boolean {
    const take = this.#open.get(callId);
    take?.(status === 'error' ? { error: text } : { result: json ? JSON.parse(text || 'null') : text });
    return take !== undefined;
  }

  async #ask<Reply>(callId: ToolCallId, { question, signal, read }: LiveQuestion<Reply>): Promise<Reply | undefined> {
    const journal = this.#journal;
    if (signal.aborted) return undefined;
    const withdrawn = new AbortController();
    const replied = new Promise<Reply | undefined>((resolve) => {
      signal.addEventListener('abort', () => resolve(undefined), { signal: withdrawn.signal });
      this.#open.set(callId, (answer) => {
        const reply = refusingAsInvalid(() => read(answer));
        journal.record.questionEnded(callId);
        // The tool acts only on an answer whose write has succeeded.
        const passOn = () => journal.storedCall(callId)?.question || resolve(reply);
        journal.step(() => {}).then(passOn, () => resolve(undefined));
      });
    });
    try {
      await journal.step(() => journal.record.questionAsked(callId, question), signal);
      return await replied;
    } catch (error) {
      if (signal.aborted) return undefined;
      throw error;
    } finally {
      withdrawn.abort();
      this.#open.delete(callId);
      // It rejects only if the journal is closed or broken, and then the next owner ends the question.
      journal.step(() => journal.record.questionEnded(callId)).catch(() => undefined);
    }
  }
}

function refusingAsInvalid<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new MeanwhileError('invalid_argument', messageOf(error));
  }
}
