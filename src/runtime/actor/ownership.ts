import type { Lease } from '../../store/store.js';
import type { Command } from './commands.js';

/** The right to write one conversation, and with it any commands that were left for its owner. */
export interface Ownership extends Lease {
  /** Applies some of the waiting commands, and returns how many. The next commit records that they were dealt with. */
  collect?(apply: (command: Command) => Promise<boolean>): Promise<{ count: number; more: boolean }>;
}

/** Rejects with `not_found`, or with `busy` while a live owner has the conversation. */
export type Claim = (id: string) => Promise<Ownership>;
