import type { KeyObject } from 'node:crypto';
import type { ToolCallId } from '../../boxes/call-id.js';
import { readToolBox } from '../../boxes/tool-boxes.js';
import { isBeforeRun } from '../../domain/calls.js';
import { type Terminal, type TerminalLookup, type Terminals, takesNoInput } from '../../tools/terminals.js';
import { requireCall } from '../journal/call-records.js';
import type { Journal } from '../journal/journal.js';
import { newKeys, unseal } from './sealed-input.js';

interface OpenTerminal {
  readonly terminal: Terminal;
  readonly privateKey: KeyObject;
  /** The step of a posted command is repeated if the journal goes back, and must not type twice. */
  readonly typed: Set<string>;
}

/** The commands that run on a terminal in the conversation's owner. Each call's record has its public key and its prompt. */
export class LiveTerminals {
  readonly #journal: Journal;
  readonly #isSubAgent: boolean;
  readonly #open = new Map<ToolCallId, OpenTerminal>();

  constructor(journal: Journal, isSubAgent: boolean) {
    this.#journal = journal;
    this.#isSubAgent = isSubAgent;
  }

  get lookup(): TerminalLookup {
    return this.#open.size > 0 ? { terminalOf: (call) => this.#open.get(this.#callIdOf(call) ?? '')?.terminal } : {};
  }

  /** For one run of a call, which `signal` ends. */
  for(callId: ToolCallId, signal: AbortSignal): Terminals {
    const journal = this.#journal;
    let key: string | undefined;
    // It rejects only when the call or the conversation has ended.
    const record = (prompt?: string) =>
      void journal
        .step(() => key && journal.record.terminalChanged(callId, { key, ...(prompt && { prompt }) }), signal)
        .catch(() => undefined);
    return {
      isSubAgent: this.#isSubAgent,
      open: (terminal) => {
        if (signal.aborted) return;
        const keys = newKeys();
        key = keys.key;
        this.#open.set(callId, { terminal, privateKey: keys.privateKey, typed: new Set() });
        record();
      },
      prompted: record,
      type: (call, keys) => this.#typeForModel(callId, call, keys),
    };
  }

  /** Inside a step: types what the user has sealed. */
  typeForUser(callId: ToolCallId, sealed: string): boolean {
    requireCall(this.#journal, callId);
    const { terminal, privateKey, typed } = this.#require(callId);
    const keys = unseal(sealed, privateKey);
    if (keys === undefined) throw takesNoInput('was still starting');
    if (!typed.has(sealed)) terminal.type(keys, 'user');
    typed.add(sealed);
    return true;
  }

  end(callId: ToolCallId): void {
    this.#open.delete(callId);
  }

  #typeForModel(typist: ToolCallId, call: number | string, keys: string): void {
    const callId = this.#callIdOf(call);
    if (callId === undefined) throw new Error(`Box ${call} is not a Tool Call.`);
    requireCall(this.#journal, callId);
    const { terminal } = this.#require(callId);
    // The command may have started only after this call was found to need no approval.
    if (terminal.hasPermissions && !this.#journal.record.call(typist)?.decision?.approved) {
      throw new Error(
        'Nothing was typed: input for that command needs approval. Send it again, and the user is asked.',
      );
    }
    terminal.type(keys, 'model');
  }

  #require(callId: ToolCallId): OpenTerminal {
    const [open, call] = [this.#open.get(callId), this.#journal.record.call(callId)];
    if (!call) throw takesNoInput('has already ended');
    if (isBeforeRun(call)) throw takesNoInput('has not started yet');
    if (!open)
      throw takesNoInput(
        call.terminal ? 'has already ended' : 'was not started with `interactive`, or is still starting',
      );
    return open;
  }

  #callIdOf(call: number | string): ToolCallId | undefined {
    if (!/^\d+$/.test(`${call}`)) return `${call}`;
    const box = this.#journal.state.boxes()[Number(call) - 1];
    const read = box && readToolBox(box);
    return read?.kind === 'call' ? read.callId : undefined;
  }
}
