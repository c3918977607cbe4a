// How a running command gets input. Only the standard shell and `send_input` use this.
import { z } from 'zod';
import { MeanwhileError } from '../base/errors.js';

/** A terminal drops what is past 4,095 bytes in one line. */
export const MAX_TYPED_BYTES = 4_000;

export const TypedText = z
  .string()
  .refine((text) => Buffer.byteLength(text) <= MAX_TYPED_BYTES, `over ${MAX_TYPED_BYTES} bytes`);

/** A command that runs on a pseudo-terminal. */
export interface Terminal {
  readonly command: string;
  /** It may do more than a command that nobody has allowed. Input could direct that, so the model's needs approval. */
  readonly hasPermissions: boolean;
  /** What the user types must not be stored, nor shown to the model. */
  type(keys: string, by: 'user' | 'model'): void;
}

/** The terminals of the calling conversation. */
export interface Terminals {
  /** A sub-agent's prompts are not shown in the conversation that the user follows. */
  readonly isSubAgent: boolean;
  /** From now until it ends, this call takes input. */
  open(terminal: Terminal): void;
  /** Shows viewers the prompt that this call waits at, or with nothing that it waits no longer. */
  prompted(prompt: string | undefined): void;
  /** Types for the model into another call, which is named by its box number or its ID. Throws if it cannot. */
  type(call: number | string, keys: string): void;
}

/** What `approval` is also given while the conversation has a terminal. */
export interface TerminalLookup {
  terminalOf?(call: number | string): Terminal | undefined;
}

/** `why` completes a sentence about the command. */
export function takesNoInput(why: string): MeanwhileError {
  return new MeanwhileError('invalid_state', `Nothing was typed: that command ${why}.`);
}

/** The keys that type a text and press Enter. A text that ends with a control character, such as Ctrl+C, gets no Enter. */
export function keysOf(text: string, enter = true): string {
  const keys = text.replace(/\r?\n/g, '\r');
  return enter && !/\p{Cc}$/u.test(keys) ? `${keys}\r` : keys;
}
