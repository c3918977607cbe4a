import { z } from 'zod';
import { Choices, QuestionText } from './asking.js';
import { type Tool, tool } from './tool.js';

/** The options of `askUser`. */
export interface AskUserOptions {
  /**
   * How long a question stays open, in milliseconds. The model is then told that the call timed out. Defaults to 30
   * days.
   */
  readonly timeoutMs?: number;
}

/**
 * Makes the tool `ask_user`, with which the model or a script asks a person and waits for the answer. The
 * conversation's status shows the `question` of the open call, and `resolve` answers the question. The wait makes no
 * model request, and survives a crash.
 *
 * A question can have 10,000 characters, and can offer 50 choices of 500 characters each.
 */
export function askUser({ timeoutMs }: AskUserOptions = {}): Tool {
  return tool({
    name: 'ask_user',
    description:
      'Ask the user, when work cannot go on without them. The result is their answer, which may be none of the choices.',
    input: z.strictObject({ question: QuestionText, choices: Choices.optional() }),
    rerun: true,
    run: ({ question, choices }, { defer }) => defer({ timeoutMs, question: { text: question, choices } }),
  });
}
