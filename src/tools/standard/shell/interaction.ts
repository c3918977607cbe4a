import type { FileContext } from '../../file-versions.js';
import { type Terminal, takesNoInput } from '../../terminals.js';
import type { CommandRun } from './command.js';
import { Prompts } from './prompts.js';
import { TypedFilter } from './typed-filter.js';

const WAITS = 'The command seems to wait for input, which send_input gives.';
const USER_SEES_IT =
  'The user sees the prompt too and can answer in private, so leave a password or a decision of theirs to them.';
/** Otherwise a sub-agent would wait for ever for a user who is looking at another conversation. */
const NOBODY_SEES_IT =
  'The user does not see the prompt. If it asks for a password or a decision of theirs, end the command with Ctrl+C and ' +
  'say so in your answer.';

const ANSWERED = 'The user has typed into this command.';

/** What stands between an interactive command and its conversation: it takes input, hides the user's, and reports prompts. */
export function interact(
  context: FileContext,
  about: Omit<Terminal, 'type'>,
  onOutput: CommandRun['onOutput'],
): Pick<CommandRun, 'onOutput' | 'onTerminal'> & { close(): Promise<void> } {
  const { terminals } = context;
  if (!terminals) throw new Error('Nothing ran: a command on a worker cannot be interactive.');
  let isOver = false;
  let isAtPrompt = false;
  let isAnsweredByUser = false;
  const leavePrompt = () => {
    if (isAtPrompt) terminals.prompted(undefined);
    isAtPrompt = false;
  };
  const prompts = new Prompts((prompt) => {
    isAtPrompt = true;
    isAnsweredByUser = false;
    context.notify(`${WAITS} ${terminals.isSubAgent ? NOBODY_SEES_IT : USER_SEES_IT}\n${prompt}`);
    terminals.prompted(prompt);
  }, context.redact);
  const filter = new TypedFilter((text) => {
    if (prompts.add(text)) leavePrompt();
    return onOutput(text, Buffer.byteLength(text));
  });
  return {
    onOutput: (text) => filter.add(text),
    onTerminal: (write) =>
      terminals.open({
        ...about,
        type(keys, by) {
          // Its call stays open for a moment longer.
          if (isOver) throw takesNoInput('has already ended');
          // The model and the user are shown the same prompt, and a second answer would go to the next one.
          if (by === 'model' && isAnsweredByUser) {
            isAnsweredByUser = false;
            throw new Error(
              'Nothing was typed: the user has answered that prompt. Look at the output before you type.',
            );
          }
          if (by === 'user') {
            isAnsweredByUser ||= isAtPrompt;
            filter.typed(keys);
            context.progress(ANSWERED);
          }
          prompts.typed();
          leavePrompt();
          write(keys);
        },
      }),
    async close() {
      isOver = true;
      await filter.flush();
      prompts.close();
    },
  };
}
