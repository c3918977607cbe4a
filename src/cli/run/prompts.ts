import { spawnSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../base/errors.js';
import type { ConversationEvent, OpenCall } from '../../index.js';
import type { ConversationApi } from '../../interface/api.js';
import { revealHidden } from '../../view/index.js';
import type { StoreFlags } from '../host/flags.js';
import { callLabel } from '../output/call-text.js';
import { attachCommand } from '../output/report.js';
import { note } from '../output/terminal.js';
import { type Ask, dialogue, holdingOutput } from './dialogue.js';

const END_OF_INPUT = '\x04';
/** What looks like a prompt may be a slow line of progress, which then gets this long to go on. */
const UNANSWERED_MS = 3_000;

/**
 * Calls `respond` once for each prompt of a command that the model has left to the user. Its signal aborts when the prompt has
 * gone, or the model is at work again, or a call has a request, which comes first.
 */
export function onLeftPrompts(
  respond: (call: OpenCall, prompt: string, withdrawn: AbortSignal) => void,
): (event: ConversationEvent) => void {
  // A script can have thousands of open calls, so only those at a prompt are looked at after each change.
  const waiting = new Map<string, OpenCall>();
  const open = new Map<string, { readonly prompt: string; readonly withdrawal: AbortController }>();
  const requests = new Set<string>();
  return (event) => {
    if (event.type !== 'status' && event.type !== 'statusChange') return;
    const { changed, ended } =
      event.type === 'status' ? { changed: event.status.calls, ended: [...waiting.keys(), ...requests] } : event.calls;
    for (const callId of [...ended, ...changed.map((call) => call.callId)]) {
      waiting.delete(callId);
      requests.delete(callId);
    }
    for (const call of changed) {
      if (call.approval ?? call.question) requests.add(call.callId);
      else if (call.terminal?.prompt) waiting.set(call.callId, call);
    }
    const isLeft = event.status.state !== 'running' && requests.size === 0;
    for (const [callId, { prompt, withdrawal }] of open) {
      if (isLeft && waiting.get(callId)?.terminal?.prompt === prompt) continue;
      open.delete(callId);
      withdrawal.abort();
    }
    for (const [callId, call] of isLeft ? waiting : []) {
      if (open.has(callId)) continue;
      const shown = { prompt: call.terminal?.prompt ?? '', withdrawal: new AbortController() };
      open.set(callId, shown);
      respond(call, shown.prompt, shown.withdrawal.signal);
    }
  };
}

/** Says where a prompt can be answered, for a command that runs in a host. */
export function promptNoter(id: string, flags: StoreFlags): (event: ConversationEvent) => void {
  return onLeftPrompts((call) =>
    note(`${callLabel(call)} seems to wait for input. To answer it: ${attachCommand('chat', id, flags)}`),
  );
}

/**
 * Answers commands' prompts for `run`: by asking, if somebody is at the terminal. Otherwise the command is told that its input
 * has ended, and is cancelled if it asks again.
 */
export function typist(chat: ConversationApi, interrupted: AbortSignal): (event: ConversationEvent) => void {
  const ended = new Set<string>();
  const endInput = async (call: OpenCall, signal: AbortSignal) => {
    await sleep(UNANSWERED_MS, undefined, { signal });
    const asksAgain = ended.has(call.callId);
    ended.add(call.callId);
    const what = asksAgain ? 'Cancelled' : 'Ended the input of';
    note(`${what} ${callLabel(call)}: it waits at a prompt, and this run is not interactive.`);
    await (asksAgain ? chat.cancel(call.callId) : chat.input(call.callId, END_OF_INPUT));
  };
  const answer = async (call: OpenCall, prompt: string, ask: Ask) => {
    const quoted = revealHidden(prompt).replace(/^/gm, '│ ');
    const question = `\n${callLabel(call)} waits for input:\n${quoted}\nYour input (not shown or stored): `;
    const line = await holdingOutput(() => withoutEcho(() => ask(question)));
    await chat.input(call.callId, line ?? END_OF_INPUT);
  };
  return onLeftPrompts((call, prompt, withdrawn) => {
    const signal = AbortSignal.any([interrupted, withdrawn]);
    const respond = (): Promise<void> =>
      dialogue(signal, (ask) => (ask ? answer(call, prompt, ask) : endInput(call, signal))).catch((error) => {
        if (signal.aborted) return;
        note(messageOf(error));
        // The line was too long, and the command still waits.
        if (error?.code === 'invalid_argument') return respond();
      });
    void respond();
  });
}

/** Raw mode would also take away the terminal's editing keys and Ctrl+C. Node restores the terminal if it exits meanwhile. */
async function withoutEcho<T>(read: () => Promise<T>): Promise<T> {
  const stty = (setting: string) => spawnSync('/bin/stty', [setting], { stdio: ['inherit', 'ignore', 'ignore'] });
  stty('-echo');
  try {
    return await read();
  } finally {
    stty('echo');
    process.stderr.write('\n');
  }
}
