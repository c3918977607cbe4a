import { createInterface } from 'node:readline/promises';
import type { Conversation, ConversationEvent } from '../index.js';
import { note, oneLine, plain } from './terminal.js';

type Approval = Extract<ConversationEvent, { type: 'approval' }>;

/** Decides calls for `run`: by asking, one at a time, if somebody is at the terminal, and otherwise by denying. */
export function approver(chat: Conversation, signal: AbortSignal): (request: Approval) => void {
  let queue: Promise<unknown> = Promise.resolve();
  const decide = async ({ callId, name, arguments: input }: Approval) => {
    if (process.stdin.isTTY && process.stderr.isTTY) {
      if (!chat.status().calls.some((call) => call.callId === callId)) return;
      await chat.decide(callId, await confirm(`Allow ${oneLine(name)} ${plain(input)}? [y/N] `, signal));
    } else {
      note(`Denied ${oneLine(name)}: it needs approval, and this run is not interactive.`);
      await chat.decide(callId, false, 'Nobody is there to approve it.');
    }
  };
  return (request) => {
    // It fails only when the run is ending, for a reason that is reported there.
    queue = queue.then(() => decide(request)).catch(() => undefined);
  };
}

async function confirm(question: string, signal: AbortSignal): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const endOfInput = new Promise<string>((resolve) => lines.once('close', () => resolve('')));
  try {
    return /^y(es)?$/i.test((await Promise.race([lines.question(question, { signal }), endOfInput])).trim());
  } finally {
    lines.close();
  }
}
