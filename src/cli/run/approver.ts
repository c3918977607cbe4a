import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConversationEvent } from '../../index.js';
import type { ConversationApi } from '../../runtime/api/interface.js';
import { type Call, ConversationView } from '../../view/index.js';
import { userName } from '../host/user.js';
import { approvalLabel, wholeArguments } from '../output/call-text.js';
import { note } from '../output/terminal.js';

/** Input is discarded for this long before a question, so that a line typed earlier cannot answer it. */
const TYPED_AHEAD_MS = 200;

export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Decides calls for `run`: by asking, one at a time, if somebody is at the terminal, and otherwise by denying. */
export function approver(chat: ConversationApi, interrupted: AbortSignal): (event: ConversationEvent) => void {
  const view = new ConversationView();
  const undecided = new Map<Call, AbortController>();
  let queue: Promise<unknown> = Promise.resolve();

  const decide = async (call: Call, input: string, signal: AbortSignal) => {
    signal.throwIfAborted();
    const label = approvalLabel(call);
    if (canAsk() && process.stdin.readable) {
      const details = wholeArguments(input).replace(/^/gm, '│ ');
      const approved = await confirm(`\n${details}\nAllow ${label}? [y/N] `, signal);
      await chat.decide(call.callId, approved, undefined, { by: userName() });
    } else {
      note(`Denied ${label}: it needs approval, and this run is not interactive.`);
      await chat.decide(call.callId, false, 'Nobody is there to approve it.');
    }
  };

  return (event) => {
    for (const change of view.apply(event)) {
      if (change.type !== 'approval') continue;
      const withdrawal = new AbortController();
      undecided.get(change.call)?.abort();
      undecided.set(change.call, withdrawal);
      const signal = AbortSignal.any([interrupted, withdrawal.signal]);
      // It fails only when the call or the run has ended, and the reason for that is reported elsewhere.
      queue = queue.then(() => decide(change.call, change.arguments, signal)).catch(() => undefined);
    }
    if (event.type !== 'status' && event.type !== 'statusChange') return;
    for (const [call, withdrawal] of undecided) {
      if (call.approval) continue;
      undecided.delete(call);
      withdrawal.abort();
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
