/** One word of a command: as it was typed, and as the program gets it. */
export interface Word {
  readonly typed: string;
  readonly value: string;
}

/**
 * Refused even between quotes. Builtins such as `test -v` expand their arguments a second time, and nobody can check a
 * command whose characters do not show.
 */
const NEVER = /[$`\p{Zl}\p{Zp}]|(?!\t)\p{C}/u;
/** Characters that mean nothing to a shell, and quoted text. A `~` is expanded only at the start, or after `=` or `:`. */
const WORD = /(?:[\p{L}\p{M}\p{N}_@%^+=:,./-]|(?<=\w)~|'[^']*'|"[^"\\]*")+(?:[ \t]+|$)/guy;
const QUOTED = /'([^']*)'|"([^"]*)"/g;
/** At the start of a command, these are the shell's grammar and not a program. */
const KEYWORD = /^(case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)$/;

/**
 * The words of a command that runs one program with exactly these arguments. Anything else gives `undefined`. It lists
 * what is harmless and not what is dangerous, so syntax that it does not know is refused.
 */
export function simpleCommand(command: string): Word[] | undefined {
  if (NEVER.test(command)) return undefined;
  const text = command.replace(/^[ \t]+/, '');
  const parts = text.match(WORD) ?? [];
  if (parts.join('') !== text) return undefined;
  const words = parts.map((part) => part.trimEnd()).map((typed) => ({ typed, value: typed.replace(QUOTED, '$1$2') }));
  const program = words[0]?.value;
  // With `=` it sets a variable for the real command, and with `%` it names a job.
  return !program || /=|^%/.test(program) || KEYWORD.test(program) ? undefined : words;
}
