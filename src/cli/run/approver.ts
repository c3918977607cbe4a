import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Conversation, ConversationEvent } from '../../index.js';
import { callLabel, wholeArguments } from '../output/call-text.js';
import { note } from '../output/terminal.js';

type Approval = Extract<ConversationEvent, { type: 'approval' }>;

/** Long enough to read off, and drop, the lines that were typed before the question. */
const TYPED_AHEAD_MS = 200;

/** Decides calls for `run`: by asking, one at a time, if somebody is at the terminal, and otherwise by denying. */
export function approver(chat: Conversation, interrupted: AbortSignal): (event: ConversationEvent) => void {
  const undecided = new Map<string, AbortController>();
  let queue: Promise<unknown> = Promise.resolve();

  const decide = async ({ callId, name, arguments: input }: Approval, signal: AbortSignal) => {
    signal.throwIfAborted();
    const label = callLabel(name, callId);
    if (process.stdin.isTTY && process.stderr.isTTY && process.stdin.readable) {
      const details = wholeArguments(input).replace(/^/gm, '│ ');
      await chat.decide(callId, await confirm(`\n${details}\nAllow ${label}? [y/N] `, signal));
    } else {
      note(`Denied ${label}: it needs approval, and this run is not interactive.`);
      await chat.decide(callId, false, 'Nobody is there to approve it.');
    }
  };

  return (event) => {
    if (event.type === 'approval') {
      const withdrawal = new AbortController();
      undecided.set(event.callId, withdrawal);
      const signal = AbortSignal.any([interrupted, withdrawal.signal]);
      // It fails only when the call or the run has ended, for a reason that is reported there.
      queue = queue.then(() => decide(event, signal)).catch(() => undefined);
    } else if (event.type === 'status') {
      for (const [callId, withdrawal] of undecided) {
        if (event.status.calls.some((call) => call.callId === callId && call.approval)) continue;
        undecided.delete(callId);
        withdrawal.abort();
      }
    }
  };
}

async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const endOfInput = new Promise<string>((resolve) => lines.once('close', () => resolve('')));
  try {
    await sleep(TYPED_AHEAD_MS, undefined, { signal });
    // A busy process can reach the timer before it has read any input.
    await new Promise(setImmediate);
    if (!process.stdin.readable) return false;
    return /^y(es)?$/i.test((await Promise.race([lines.question(question, { signal }), endOfInput])).trim());
  } finally {
    lines.close();
  }
}
