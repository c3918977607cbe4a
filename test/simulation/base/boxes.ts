// Reads boxes by their documented text, so that the checks share no code with the runtime.
import type { NewBox } from './seam.js';

/** The first group of `pattern` in a box's text, or '' if it does not match. */
export const fieldOf = ({ contents }: NewBox, pattern: RegExp): string => pattern.exec(contents)?.[1] ?? '';

export const callIdOf = (box: NewBox): string => fieldOf(box, /^Call ID: (.*)/);

export const toolNameOf = (box: NewBox): string => fieldOf(box, /\nCall Name: (.*)/);

export const argumentsOf = (box: NewBox): string => fieldOf(box, /\nArguments:\n(.*)/s);

/** For a box of a call that a script has made: the number of the script's Tool Call. Otherwise 0. */
export const scriptBoxIdOf = (box: NewBox): number => Number(fieldOf(box, /^Call ID: .*\nScript Box ID: (\d+)/));

/** Whether a box is only between a script and its calls, so that the model must never read it. */
export const isInsideScript = ({ type, hiddenType }: NewBox): boolean =>
  type.startsWith('Script ') || /^meanwhile\.script-(call|message|result)\//.test(hiddenType);

export interface Outcome {
  readonly status: 'ok' | 'error';
  readonly text: string;
}

/** A Tool Result, with how its call ended. */
export interface Result extends Outcome {
  readonly ending: string;
  readonly neverStarted: boolean;
  readonly endedAt: number | undefined;
  /** For a call of a script: the earlier call that has answered it, and whether it is said to have been deferred. */
  readonly reused: string | undefined;
  readonly deferred: boolean;
}

export function resultOf({ contents, hiddenContents }: NewBox): Result {
  const [, status, text = ''] = /\nStatus: (\w+)\nResult:\n(.*)/s.exec(contents) ?? [];
  const ending = /"ending":"(\w+)"/.exec(hiddenContents)?.[1] ?? '';
  return {
    status: status === 'ok' ? 'ok' : 'error',
    text,
    ending,
    neverStarted: hiddenContents.includes('"neverStarted":true'),
    endedAt: Number(/"endedAt":(\d+)/.exec(hiddenContents)?.[1]) || undefined,
    reused: /"reused":"(.*?)"/.exec(hiddenContents)?.[1],
    deferred: hiddenContents.includes('"deferred":true'),
  };
}

export const isFromChild = ({ text }: Outcome): boolean => text.startsWith('Conversation: ');

export const sameOutcome = (one: Outcome | undefined, other: Outcome): boolean =>
  one?.status === other.status && one.text === other.text;

export const isCheckpoint = ({ hiddenType }: NewBox): boolean => hiddenType === 'meanwhile.checkpoint/v1';

/** The last box that a checkpoint summarises. */
export const coveredBy = (checkpoint: NewBox | undefined): number =>
  checkpoint ? Number(fieldOf(checkpoint, /^Summary of boxes 1 to (\d+)/)) : 0;

/** All that the model has said to the user in these boxes, but for what a stop cut short. */
export const wordsIn = (boxes: readonly NewBox[]): string[] =>
  boxes.flatMap(({ type, contents, hiddenType }) =>
    contents && hiddenType !== 'meanwhile.stopped/v1' && (type === 'Agent Response' || type === 'Agent Message')
      ? contents
      : [],
  );

export const lastWords = (boxes: readonly NewBox[]): string | undefined => wordsIn(boxes).at(-1);

export const isChildsWords = (contents: string): boolean => contents.includes('\nMessage:\nConversation: ');

export const isNotice = ({ type, contents }: NewBox): boolean =>
  type === 'Tool Message' && (/<notify|may not have started/.test(contents) || isChildsWords(contents));

/** Whether the model must read a box. */
export const isTrigger = (box: NewBox): boolean =>
  box.type === 'User Message' || (box.type === 'Tool Result' && !isInsideScript(box)) || isNotice(box);

/** Drops what a script has got from `Math.random`, whose seed is not the run's. */
export const withoutDice = (text: string): string => text.replace(/>[01]\.\d{12}/g, '>');

/** Drops the random part of the IDs of calls, children and messages, which would make two runs of one seed read differently. */
export const withoutSession = (text: string): string =>
  withoutDice(text).replace(/[0-9a-f]{24}\/|-[0-9a-f]{16}|[0-9a-f]{8}-[0-9a-f-]{27}/g, '');
