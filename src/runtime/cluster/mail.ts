import { type ErrorCode, MeanwhileError } from '../../base/errors.js';
import { LETTERS_AT_ONCE } from '../../store/cluster.js';
import type { Lease } from '../../store/store.js';
import { type Command, obey } from '../actor/commands.js';
import type { Journal } from '../journal/journal.js';
import type { Driver } from '../turns/turn-loop.js';

type Reply = { readonly done: boolean } | { readonly code: ErrorCode; readonly message: string };

/** Commands are stored as JSON while they wait, so their form is a part of the storage format. */
export function writeCommand(command: Command): string {
  return JSON.stringify(command);
}

/**
 * Inside a step: obeys what other nodes have posted. Each letter's reply is stored together with its effect. Returns
 * whether more may be waiting.
 */
export async function collectMail(lease: Lease, journal: Journal, driver: Driver): Promise<boolean> {
  const letters = (await lease.mail?.()) ?? [];
  for (const { ticket, command } of letters) {
    if (journal.hasReplied(ticket)) continue;
    const reply = await obey(journal, driver, JSON.parse(command) as Command).then(
      (done): Reply => ({ done }),
      (error): Reply => {
        if (error instanceof MeanwhileError) return { code: error.code, message: error.message };
        throw error;
      },
    );
    journal.reply(ticket, JSON.stringify(reply));
  }
  return letters.length === LETTERS_AT_ONCE;
}

/** Returns or throws what the owner did. */
export function readReply(text: string): boolean {
  const reply = JSON.parse(text) as Reply;
  if ('done' in reply) return reply.done;
  throw new MeanwhileError(reply.code, reply.message);
}
