import { z } from 'zod';
import { USER_MESSAGE } from '../boxes/box.js';
import type { Command } from '../domain/commands.js';
import type { Files } from '../domain/files.js';
import { writeKeyedMessage } from '../domain/keys.js';
import { parseStored } from './damage.js';

/** How many posted commands an owner reads at a time. */
export const COMMANDS_PER_READ = 200;
/** How long the reply to a posted command is kept. */
export const REPLY_KEPT_MS = 10 * 60_000;

/** A command on its way to a conversation's owner. The store does not read `command`. */
export interface CommandToPost {
  readonly command: string;
  /** Set for a message, so that viewers can be told of it before the owner has it: its text, if a user wrote it. */
  readonly message?: { readonly text: string | null };
  /** An entry for the key table. If the table has that key already, the command is not posted. */
  readonly key?: { readonly name: string; readonly value: string };
  /** The pictures that the command refers to. */
  readonly files?: Files;
}

export interface PostedCommand {
  readonly ticket: string;
  readonly command: string;
}

export type Posted =
  | { readonly kind: 'posted'; readonly ticket: string; readonly owned: boolean }
  /** The key was taken before, with this value. */
  | { readonly kind: 'known'; readonly value: string };

export function writeCommand(command: Command): string {
  return JSON.stringify(command);
}

const CommandShape = z.object({ type: z.string() });

export function readCommand(text: string): Command {
  return parseStored('a posted command', CommandShape, text);
}

export function toPost(command: Command): CommandToPost {
  if (command.type !== 'send') return { command: writeCommand(command) };
  const { boxes, key, files } = command;
  return {
    command: writeCommand({ ...command, key: key && { name: key.name }, files: undefined }),
    files,
    message: { text: boxes[0]?.type === USER_MESSAGE ? boxes[0].contents : null },
    key: key?.message && { name: key.name, value: writeKeyedMessage(key.message) },
  };
}
