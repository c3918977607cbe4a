import { z } from 'zod';
import type { ErrorCode } from '../../base/errors.js';
import { MeanwhileError } from '../../base/errors.js';
import { COMMANDS_PER_READ } from '../../store/cluster.js';
import { parseStored } from '../../store/damage.js';
import type { Lease } from '../../store/store.js';
import type { Logger } from '../environment.js';
import type { Command } from './commands.js';
import type { Ownership } from './ownership.js';

type Reply = { readonly done: boolean } | { readonly code: ErrorCode; readonly message: string };

const CommandShape = z.object({ type: z.string() });

/** Commands are stored as JSON while they wait, so their form is a part of the storage format. */
export function writeCommand(command: Command): string {
  return JSON.stringify(command);
}

export function readCommand(text: string): Command {
  return parseStored('a posted command', CommandShape, text);
}

/** Returns or throws what the owner did. */
export function readReply(text: string): boolean {
  const reply = JSON.parse(text) as Reply;
  if ('done' in reply) return reply.done;
  throw new MeanwhileError(reply.code, reply.message);
}

/** Lets an owner collect the commands that nodes have posted. The reply to each is stored together with its effect. */
export function withMail(lease: Lease, logger: Logger | undefined): Ownership {
  let replies = new Map<string, string>();
  const refuse = (error: unknown): Reply => {
    if (!(error instanceof MeanwhileError) || error.code === 'store_failed') throw error;
    const { code, message } = error;
    // A worker or a sender of messages does not wait for the reply, so the log may be the only place that tells.
    if (code === 'unknown_command') logger?.warn({ conversation: lease.description.id, code }, 'command refused');
    return { code, message };
  };
  return {
    ...lease,
    async commit(change) {
      await lease.commit({ ...change, replies });
      replies = new Map();
    },
    async collect(apply) {
      const posted = (await lease.mail?.()) ?? [];
      for (const { ticket, command } of posted) {
        if (replies.has(ticket)) continue;
        const reply = await apply(readCommand(command)).then((done): Reply => ({ done }), refuse);
        replies.set(ticket, JSON.stringify(reply));
      }
      return { count: posted.length, more: posted.length === COMMANDS_PER_READ };
    },
  };
}
