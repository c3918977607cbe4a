const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
/** A word of prose. A path, a flag or an address says nothing of the language around it. */
const PLAIN_WORD = /^["'“(]*\p{L}[\p{L}\p{M}'’]*["”).,:;!?]{0,4}$/u;
/** Names and terms in Latin letters are common in Hebrew and Arabic, and the reverse is rare, so less than half will do. */
const LEAST_SHARE = 0.4;
const LEAST_SHARE_IF_FIRST = 0.25;

/** A Latin letter or an ASCII sign, but no bracket or quote: those belong to a run only in pairs. */
const SIGN = String.raw`[ !#-&*-Z\\^-z|~\p{sc=Latin}]`;
const pairs = (inside: string) => String.raw`\(${inside}*\)|\[${inside}*\]|\{${inside}*\}|"${inside}*"|'${inside}*'`;
const LEAD = String.raw`(?:(?<=^|[\s(["'])[-./~$\x60@#*_\\<%]{1,4}|\d{1,9})?`;
/** Latin words in a row with their signs, less the punctuation that belongs to the sentence around them. */
const LATIN_RUN = new RegExp(
  String.raw`(${LEAD}\p{sc=Latin}(?:${SIGN}|'(?=\p{sc=Latin})|${pairs(`(?:${SIGN}|${pairs(SIGN)})`)})*(?<![ .,;:!?-])(?: \.{1,2}(?=\s|$))?)`,
  'u',
);

export function hasRightToLeft(text: string): boolean {
  return RIGHT_TO_LEFT.test(text);
}

/** The direction of most of a text's words, whatever word comes first. */
export function directionOf(text: string): 'ltr' | 'rtl' {
  if (!hasRightToLeft(text)) return 'ltr';
  const words = text.split(/\s+/).flatMap((word) => (hasRightToLeft(word) ? true : PLAIN_WORD.test(word) ? false : []));
  const share = words.filter(Boolean).length / words.length;
  return share >= (words[0] ? LEAST_SHARE_IF_FIRST : LEAST_SHARE) ? 'rtl' : 'ltr';
}

/** Divides a text so that every second part is a Latin run, such as `C++` or `rm -rf build/*`. */
export function splitAtLatinRuns(text: string): string[] {
  return text.split(LATIN_RUN);
}
