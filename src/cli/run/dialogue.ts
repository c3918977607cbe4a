import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { plain } from '../output/terminal.js';

/** Input is discarded for this long before a dialogue, so that a line typed earlier cannot answer it. */
const TYPED_AHEAD_MS = 200;

/** Prints a prompt and reads one line. Gives undefined once the input has ended. */
export type Ask = (prompt: string) => Promise<string | undefined>;

const inOrder = pLimit(1);

/** What waits to be printed while a form is open. */
let held: (() => void)[] | undefined;

/** Prints now, or after the open form, in which the model's words would land in the middle of a prompt. */
export function outsideForm(print: () => void): void {
  if (held) held.push(print);
  else print();
}

/** Holds back what `outsideForm` is given until `talk` has ended. */
export async function holdingOutput<T>(talk: () => Promise<T>): Promise<T> {
  held = [];
  try {
    return await talk();
  } finally {
    for (const print of held) print();
    held = undefined;
  }
}

export function canAsk(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Runs `talk` once every earlier dialogue has ended. It gets no `ask` if nobody is at the terminal. */
export function dialogue<T>(signal: AbortSignal, talk: (ask: Ask | undefined) => Promise<T>): Promise<T> {
  return inOrder(() => {
    signal.throwIfAborted();
    return canAsk() && process.stdin.readable ? withTerminal(signal, talk) : talk(undefined);
  });
}

export async function confirm(ask: Ask, question: string): Promise<boolean> {
  return /^y(es)?$/i.test((await ask(`${question} [y/N] `))?.trim() ?? '');
}

async function withTerminal<T>(signal: AbortSignal, talk: (ask: Ask) => Promise<T>): Promise<T> {
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const endOfInput = new Promise<undefined>((resolve) => lines.once('close', () => resolve(undefined)));
  try {
    await sleep(TYPED_AHEAD_MS, undefined, { signal });
    // A busy process can reach the timer before it has read any input.
    await new Promise(setImmediate);
    return await talk(async (prompt) =>
      process.stdin.readable ? Promise.race([lines.question(plain(prompt), { signal }), endOfInput]) : undefined,
    );
  } finally {
    lines.close();
  }
}
