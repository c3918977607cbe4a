import type { ToolCall, ToolResult } from '../provider.js';

export type Reply = (result: unknown) => void;

interface Entry {
  reply?: Reply;
  result?: ToolResult;
}

function replyWith(reply: Reply, { success, output }: ToolResult): void {
  reply({ success, contentItems: [{ type: 'inputText', text: output }] });
}

const TURN_IS_OVER: ToolResult = { success: false, output: 'The turn is over.' };

/**
 * Pairs the calls that the model made with Codex's requests for their answers. Requests arrive out of order, and
 * one that follows a call of an unknown tool is not sent until the earlier ones are answered.
 */
export class HeldCalls {
  readonly #open = new Map<ToolCall, Entry>();
  /** Some providers repeat a call ID, so the output that we gave the first call must not be taken for the second's. */
  readonly #answeredByUs = new Set<string>();
  readonly #changed: (() => void)[] = [];

  made(call: ToolCall): void {
    if (!call.rejection) this.#open.set(call, {});
  }

  /** Codex asks for a call's answer. Returns false if the model made no such call. */
  asked(callId: unknown, reply: Reply): boolean {
    return this.#updateUnasked(callId, (call, entry) => {
      entry.reply = reply;
      if (entry.result) this.respond(call, entry.result);
    });
  }

  /** Codex has recorded an output. If it has not asked us for it, it never will. */
  answeredByCodex(callId: string): void {
    if (!this.#answeredByUs.delete(callId)) this.#updateUnasked(callId, (call) => this.#open.delete(call));
  }

  respond(call: ToolCall, result: ToolResult): void {
    const entry = this.#open.get(call);
    if (!entry) return;
    entry.result ??= result;
    if (!entry.reply) return;
    this.#open.delete(call);
    this.#answeredByUs.add(call.callId);
    replyWith(entry.reply, entry.result);
  }

  async holds(calls: readonly ToolCall[]): Promise<boolean> {
    while (calls.some((call) => this.#open.has(call))) {
      if (calls.some((call) => this.#open.get(call)?.reply)) return true;
      await new Promise<void>((resolve) => this.#changed.push(resolve));
    }
    return false;
  }

  /** Codex never times a request out, so each is answered even when the turn is over. */
  close(): void {
    for (const call of this.#open.keys()) this.respond(call, TURN_IS_OVER);
    this.#open.clear();
    this.#announce();
  }

  #updateUnasked(callId: unknown, update: (call: ToolCall, entry: Entry) => void) {
    for (const [call, entry] of this.#open) {
      if (call.callId !== callId || entry.reply) continue;
      update(call, entry);
      this.#announce();
      return true;
    }
    return false;
  }

  #announce(): void {
    for (const resolve of this.#changed.splice(0)) resolve();
  }
}
