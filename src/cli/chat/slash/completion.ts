import { type AutocompleteProvider, CombinedAutocompleteProvider } from '@earendil-works/pi-tui';
import { safe } from '../display/layout.js';
import { MentionCompletion } from '../mentions.js';
import { COMMANDS } from './commands.js';
import type { CommandContext } from './context.js';
import { skillCommands } from './skills.js';

const SKILLS_FRESH_MS = 2_000;

function providerOf(commands: readonly { name: string; takes?: string; does: string }[]) {
  const listed = commands.map(({ name, takes, does }) => ({ name, argumentHint: takes, description: does }));
  return new CombinedAutocompleteProvider(listed, process.cwd());
}

/** Completes commands, skills and `@` mentions as they are typed, and paths on Tab. */
export function completion(context: Pick<CommandContext, 'folder' | 'workspace'>): AutocompleteProvider {
  let provider = providerOf(COMMANDS);
  let skillsReadAt = 0;
  const mentions = new MentionCompletion();
  return {
    async getSuggestions(...request) {
      const [lines, cursorLine, cursorCol] = request;
      const typed = lines[cursorLine]?.slice(0, cursorCol) ?? '';
      if (/^\/\S*$/.test(typed) && Date.now() - skillsReadAt > SKILLS_FRESH_MS) {
        provider = providerOf([...COMMANDS, ...(await skillCommands(context.workspace, COMMANDS))]);
        skillsReadAt = Date.now();
      }
      const found = (await mentions.suggest(typed, context.folder)) ?? (await provider.getSuggestions(...request));
      // A tool can create a file with any name, so names with control characters are left out.
      const items = found?.items.filter(({ value }) => safe(value) === value && !value.includes('\n')) ?? [];
      return found && items.length > 0 ? { ...found, items } : null;
    },
    applyCompletion(lines, cursorLine, cursorCol, item, prefix) {
      // After a burst of keys the suggestions can be out of date, and then the typed text is kept.
      const current = lines[cursorLine]?.slice(0, cursorCol).endsWith(prefix);
      return current
        ? provider.applyCompletion(lines, cursorLine, cursorCol, item, prefix)
        : { lines, cursorLine, cursorCol };
    },
  };
}
