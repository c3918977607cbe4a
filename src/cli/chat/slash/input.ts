import { callLabel, callNumber, isNamed, someOf } from '../../output/call-text.js';
import { usageError } from '../../output/report.js';
import type { CommandContext } from './context.js';

/** What follows `/input`, if the line is that command. */
export function inputIn(line: string): string | undefined {
  return /^\/input(?:\s+|$)(.*)/is.exec(line)?.[1];
}

/**
 * `/input N TEXT` types the text into command N. With no text, a line that hides it opens at once. The returned function
 * does the typing.
 */
export function prepareInput(context: CommandContext, argument: string): () => Promise<void> {
  const { chat, view, log } = context;
  const [, number = '', text] = /^(\S+)(?:\s(.*))?$/s.exec(argument) ?? [];
  const open = chat.status().calls;
  const call = [...open, ...view.calls.values()].find((each) => isNamed(each, number));
  if (!call) {
    // The words are not repeated, as the user may have left out the number before a password.
    const choices = open.filter(({ terminal }) => terminal).map((each) => `/input ${callNumber(each)}`);
    const problem = choices.length > 0 ? `Name the command: ${someOf(choices)}` : 'No running command takes input.';
    return () => Promise.reject(usageError(problem));
  }
  // For a call that takes no input, the empty text only brings the reason.
  const entered = text ?? (call.terminal ? context.askHidden(`Input for ${callLabel(call)}`) : '');
  return async () => {
    const typed = await entered;
    if (typed === undefined) return;
    await chat.input(call.callId, typed);
    log.note(`You typed into ${callLabel(call)}.`);
  };
}
