/** The first `chars` characters of a text, with an ellipsis if more follow. No half of a character is left at the cut. */
export function shortened(text: string, chars: number): string {
  return text.length > chars ? `${text.slice(0, chars).replace(/[\uD800-\uDBFF]$/, '')}…` : text;
}
