/**
 * Whatever a screen would act on, or would show as nothing or as an ordinary space. The blank Braille pattern, U+2800,
 * looks like a space but is in none of these classes.
 */
const HIDDEN = String.raw`(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]`;
/** Only Unicode's own sequences, so none can carry a message. The lookahead spares other text a slow match. */
const EMOJI = String.raw`(?=\p{Emoji}\p{Emoji_Modifier}?[\ufe0f\u200d\u{e0067}])\p{RGI_Emoji}`;
/** In Persian spelling, this character visibly keeps two letters apart. */
const NON_JOINER = String.raw`(?<=\p{Script=Arabic})\u200c(?=\p{Script=Arabic})`;
const VISIBLE_OR_HIDDEN = new RegExp(`(${EMOJI}|${NON_JOINER})|${HIDDEN}`, 'gv');

/**
 * Returns `text` with each invisible character, and each character that looks like a space, written as `\u{...}`. Use
 * it on the arguments of a call that awaits approval, so that the person who decides has seen all of them.
 */
export function revealHidden(text: string): string {
  return text.replace(
    VISIBLE_OR_HIDDEN,
    (hidden, visible?: string) => visible ?? `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );
}
