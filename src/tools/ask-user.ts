import { z } from 'zod';
import { Choices, QuestionText } from './asking.js';
import { type Tool, tool } from './tool.js';

export interface AskUserOptions {
  /** How long a question stays open. After that the model is told that it timed out. Defaults to 30 days. */
  readonly timeoutMs?: number;
}

/**
 * The tool `ask_user`, with which the model or a script asks a person and waits for the answer. The call shows its
 * `question` in the status, and `resolve` answers it. The wait is free, and survives a crash.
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
