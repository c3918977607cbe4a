/** Enough for a line of any screen, so that the cost does not grow with the text. */
const SEARCHED_CHARS = 2000;

/** The last line that is not blank. A progress bar redraws itself after a carriage return, so that starts a line too. */
export function lastLine(text: string): string {
  const lines = text
    .trimEnd()
    .slice(-SEARCHED_CHARS)
    .split(/[\r\n]/);
  return lines.at(-1)?.trim() ?? '';
}

/** The last line of a reasoning summary, without the Markdown stars that the model puts around its headings. */
export function latestThought(reasoning: string): string {
  return lastLine(reasoning).replaceAll('**', '');
}
