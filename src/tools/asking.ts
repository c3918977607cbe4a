import { z } from 'zod';
import type { Question } from '../boxes/question.js';
import type { ToolContext } from './tool.js';

/** A question is a part of every status while it is open, so it is kept small. */
export const QUESTION_CHARS = 10_000;
const MAX_CHOICES = 50;
const CHOICE_CHARS = 500;

/** The bounds are refinements, so that they take no room in the signature that every request holds. */
const text = (chars: number) =>
  z.string().refine((given) => given.trim() !== '' && given.length <= chars, `expected 1 to ${chars} characters`);

export const QuestionText = text(QUESTION_CHARS);

export const Choices = z
  .array(text(CHOICE_CHARS))
  .refine(({ length }) => length <= MAX_CHOICES, `expected at most ${MAX_CHOICES} choices`);

/** What was given to `resolve`. */
export type Answer = { readonly result: unknown } | { readonly error: string };

/** A question that a tool asks while it runs. */
export interface LiveQuestion<Reply> {
  readonly question: Question;
  /** Withdraws the question. */
  readonly signal: AbortSignal;
  /** What it throws refuses the answer, and the question stays open. */
  read(answer: Answer): Reply;
}

/** The context that a conversation's owner gives to a tool. Only MCP's tools use the extra field. */
export interface AskingContext extends ToolContext {
  /** Shows a question with the call, after any earlier one is over. Resolves with nothing if it is withdrawn. */
  askPerson?<Reply>(asked: LiveQuestion<Reply>): Promise<Reply | undefined>;
}
