import { type AutocompleteProvider, CombinedAutocompleteProvider } from '@earendil-works/pi-tui';
import { safe } from './layout.js';
import { COMMANDS } from './slash-commands.js';

/** Completes commands as they are typed, and paths on Tab. */
export function completion(): AutocompleteProvider {
  const commands = COMMANDS.map(({ name, takes, does }) => ({ name, argumentHint: takes, description: does }));
  const provider = new CombinedAutocompleteProvider(commands, process.cwd());
  return {
    async getSuggestions(...request) {
      const found = await provider.getSuggestions(...request);
      // Tools name files, so a name is no safer than their output.
      const items = found?.items.filter(({ value }) => safe(value) === value && !value.includes('\n')) ?? [];
      return found && items.length > 0 ? { ...found, items } : null;
    },
    applyCompletion(lines, cursorLine, cursorCol, item, prefix) {
      // Keys that come in one burst outrun the list, and what was typed is then what is meant.
      const current = lines[cursorLine]?.slice(0, cursorCol).endsWith(prefix);
      return current
        ? provider.applyCompletion(lines, cursorLine, cursorCol, item, prefix)
        : { lines, cursorLine, cursorCol };
    },
  };
}
