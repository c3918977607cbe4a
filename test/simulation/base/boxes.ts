// Reads boxes by their documented text, so that the checks share no code with the runtime.
import type { NewBox } from './seam.js';

/** The first group of `pattern` in a box's text, or '' if it does not match. */
export const fieldOf = ({ contents }: NewBox, pattern: RegExp): string => pattern.exec(contents)?.[1] ?? '';

export const callIdOf = (box: NewBox): string => fieldOf(box, /^Call ID: (.*)/);

export const toolNameOf = (box: NewBox): string => fieldOf(box, /\nCall Name: (.*)/);

export const isCheckpoint = ({ hiddenType }: NewBox): boolean => hiddenType === 'meanwhile.checkpoint/v1';

/** The last box that a checkpoint summarises. */
export const coveredBy = (checkpoint: NewBox | undefined): number =>
  checkpoint ? Number(fieldOf(checkpoint, /^Summary of boxes 1 to (\d+)/)) : 0;

/** Whether the model must read a box. */
export const isTrigger = ({ type, contents }: NewBox): boolean =>
  type === 'User Message' || type === 'Tool Result' || (type === 'Tool Message' && contents.includes('<notify'));

/** Shortens call IDs to their number. The rest is random, and would make two runs of one seed read differently. */
export const withoutSession = (text: string): string => text.replace(/[0-9a-f]{24}\//g, '');
