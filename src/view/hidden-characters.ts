/**
 * Whatever a screen would act on, or would show as nothing or as an ordinary space. The blank Braille pattern, U+2800,
 * looks like a space but is in none of these classes.
 */
const HIDDEN = /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** Writes each hidden character as `\u{...}`, so that a person who approves a call has seen all of it. */
export function revealHidden(text: string): string {
  return text.replace(HIDDEN, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}
