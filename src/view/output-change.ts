/** How much of a running call's output is kept for viewers. */
export const KEPT_OUTPUT_CHARS = 16_000;
/** How much of it goes where each update must carry the whole text, and to the model. */
const LATEST_OUTPUT_CHARS = 2_000;
/** Long enough not to match a wrong line of a log. */
const PROBE_CHARS = 200;

/** The new output is the old one's characters from `from` up to `to`, and then `text`. */
export interface OutputChange {
  readonly from: number;
  readonly to: number;
  readonly text: string;
}

/** The change is small if the output has grown, lost its start or rewritten its end. It is right in any case. */
export function outputChange(before: string, after: string): OutputChange {
  const from = Math.max(0, before.indexOf(after.slice(0, PROBE_CHARS)));
  let kept = 0;
  while (kept < after.length && before[from + kept] === after[kept]) kept += 1;
  // Half of a surrogate pair is not text that every JSON parser takes.
  if ((after.codePointAt(kept - 1) ?? 0) > 0xffff) kept -= 1;
  return { from, to: from + kept, text: after.slice(kept) };
}

export function applyOutputChange(before: string, { from, to, text }: OutputChange): string {
  return before.slice(from, to) + text;
}

export function latestOutput(text: string): string {
  return text.slice(-LATEST_OUTPUT_CHARS);
}
