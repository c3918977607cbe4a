import { USER_MESSAGE } from '../boxes/box.js';
import type { Command } from '../domain/commands.js';
import type { Files } from '../domain/files.js';
import { writeKeyedMessage } from '../domain/keys.js';
import { seal } from './checksum.js';
import { verified } from './damage.js';

/** An owner reads this many posted commands at a time, and stops early after the one that takes it past this size. */
export const COMMANDS_PER_READ = 200;
export const COMMAND_BYTES_PER_READ = 4_000_000;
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

/** Whether a read may have left commands behind. */
export function isFullRead(commands: readonly PostedCommand[]): boolean {
  // The stores count checksums too, which come to far less than half.
  const bytes = commands.reduce((sum, { command }) => sum + Buffer.byteLength(command), 0);
  return commands.length === COMMANDS_PER_READ || bytes > COMMAND_BYTES_PER_READ / 2;
}

export function writeCommand(command: Command): string {
  return JSON.stringify(command);
}

export function readCommand(text: string): Command {
  return JSON.parse(text) as Command;
}

/** The column from which viewers learn of a message. */
export function sealMessage({ message }: CommandToPost): string | null {
  return message ? seal(JSON.stringify(message.text)) : null;
}

export function postedCommandOf(id: string, { ticket, command }: PostedCommand): PostedCommand {
  return { ticket, command: verified(id, 'a posted command', command) };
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
