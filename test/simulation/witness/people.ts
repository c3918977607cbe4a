import { callIdOf } from '../base/boxes.js';
import { APPROVAL_TIMEOUT_MS } from '../base/catalog.js';
import type { NewBox } from '../base/seam.js';
import type { Call } from './call.js';
import type { Ledger } from './ledger.js';

/** What waits for a person: an approved call runs with the input that was approved, and a question stays as it was asked. */
export class PeopleWitness {
  readonly #ledger: Ledger;
  readonly #find: (callId: string) => Call | undefined;
  /** The inputs with which a user has tried to approve each call, other than its own. */
  readonly #offered = new Map<string, string[]>();
  /** The input of each call whose approval has resolved with true, or that has run. */
  readonly #inputs = new Map<string, string>();
  /** No call can have asked for approval before the write that made it. */
  readonly #madeAt = new Map<string, number>();
  readonly #questions = new Map<string, string>();

  constructor(ledger: Ledger, find: (callId: string) => Call | undefined) {
    this.#ledger = ledger;
    this.#find = find;
  }

  /** A user approves a call, perhaps with an edit that fits. Returns what to call if that resolves with true. */
  approving(callId: string, edit: string | undefined): () => void {
    const call = this.#find(callId);
    if (call && edit) this.#offered.set(callId, [...(this.#offered.get(callId) ?? []), edit]);
    return () => call && this.#requireInput(call, edit ?? call.input, 'was approved');
  }

  launched(callId: string, input: unknown): void {
    const call = this.#find(callId);
    if (!call?.needsApproval) return;
    const json = JSON.stringify(input);
    const isKnown = json === call.input || this.#offered.get(callId)?.includes(json);
    this.#ledger.require(isKnown, 'edit', `${call.label} ran with ${json}, which nobody approved.`);
    this.#requireInput(call, json, 'ran');
    if (json !== call.input) call.edit = json;
  }

  /** A tool is about to defer its call with this question. */
  asking(callId: string, text: string): void {
    this.#questions.set(callId, text);
  }

  /** Whether the time is up for a decision. */
  mayHaveExpired({ id, name }: Call): boolean {
    const { now, profile } = this.#ledger.world;
    return profile.people && name === 'gated' && now >= (this.#madeAt.get(id) ?? now) + APPROVAL_TIMEOUT_MS;
  }

  /** Call it for each box as it is first stored, once its call knows of it. */
  stored(box: NewBox): void {
    const call = this.#find(callIdOf(box));
    if (call && box.type === 'Tool Call') this.#madeAt.set(call.id, this.#ledger.writtenAt);
    if (!call?.needsApproval || box.type !== 'Tool Result' || call.runs.length === 0) return;
    const { edit } = call;
    const require = (holds: boolean, problem: string) =>
      this.#ledger.require(holds, 'edit', `${call.label} ${problem}.`);
    const kept = /"input":("(?:[^"\\]|\\.)*")/.exec(box.hiddenContents)?.[1];
    require((kept && JSON.parse(kept)) === edit, `ran with the edit ${edit}, and history says ${kept}`);
    const tells = (each: NewBox) =>
      each.type === 'Tool Message' && callIdOf(each) === call.id && each.contents.includes(`${edit}`);
    // The account of a script tells of its calls.
    require(!edit || call.scriptBoxId > 0 || this.#ledger.stored.some(tells), 'was edited, and the model is not told');
  }

  written(): void {
    for (const { callId, phase, question } of this.#ledger.control.calls) {
      const asked = phase === 'deferred' ? this.#questions.get(callId) : undefined;
      this.#ledger.require(
        question === asked,
        'question',
        `call ${callId} shows the question ${question}, and not ${asked}.`,
      );
    }
  }

  /** Hours have passed with nothing written, since something was bound to load the conversation. */
  idle(): void {
    for (const { callId, phase } of this.#ledger.control.calls) {
      const call = this.#find(callId);
      const isLate = phase === 'awaitingApproval' && call && this.mayHaveExpired(call);
      this.#ledger.require(!isLate, 'deadline', `${call?.label} awaits approval long after its deadline.`);
    }
  }

  #requireInput(call: Call, input: string, what: string): void {
    const known = this.#inputs.get(call.id) ?? input;
    this.#ledger.require(known === input, 'edit', `${call.label} ${what} with ${input}, and also with ${known}.`);
    this.#inputs.set(call.id, input);
  }
}
