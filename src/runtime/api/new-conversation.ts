import { z } from 'zod';
import type { NewConversation } from '../../store/store.js';
import { checkContext, Name, TimeZone, Title } from '../arguments.js';
import type { Environment } from '../environment.js';

export const NewArguments = z.strictObject({
  agent: Name.optional(),
  context: z.unknown().optional(),
  title: Title.optional(),
  timeZone: TimeZone.optional(),
});

/** An empty or an imported conversation, with what the caller has given in place of its own agent and settings. */
export function withOptions(
  { agents, limits }: Environment,
  base: Omit<NewConversation, 'agent'> & { agent?: string },
  given: z.infer<typeof NewArguments>,
): NewConversation {
  const own = base.overview.control.settings;
  const { title = own.title, context = own.context, timeZone } = given;
  const settings = {
    ...own,
    ...(timeZone && { timeZone }),
    title,
    context: checkContext(context, limits.contextChars),
  };
  const control = { ...base.overview.control, settings };
  return { ...base, agent: given.agent ?? base.agent ?? agents.first, overview: { ...base.overview, control } };
}
