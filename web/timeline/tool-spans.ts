import type { Call } from '../../src/view/index.js';
import { spansOfCall } from './call-spans.js';

/** An axis has this many slots, which bounds the bars of a lane however many calls it stands for. */
const SLOTS = 200;
/** Where calls overlap, the later tone here shows. */
const TONES = [undefined, 'asking', 'ok', 'error'] as const;

export interface Span {
  readonly tone: 'asking' | 'ok' | 'error';
  readonly from: number;
  readonly to: number;
}

/** When any of these calls ran, failed or awaited approval, on an axis of `length` milliseconds from `start`. */
export function spansOf(calls: readonly Call[], start: number, length: number): Span[] {
  const slots = new Uint8Array(SLOTS);
  const slotAt = (at: number) => Math.min(SLOTS - 1, Math.floor(((at - start) / length) * SLOTS));
  const end = start + length;
  const mark = (tone: Span['tone'], from: number, to: number) => {
    if (from > end) return;
    const rank = TONES.indexOf(tone);
    for (let slot = Math.max(0, slotAt(from)), last = slotAt(to); slot <= last; slot += 1)
      slots[slot] = Math.max(slots[slot] ?? 0, rank);
  };
  for (const call of calls) {
    const { result } = call;
    // A reused result has the time of the earlier call.
    if (result?.reused) continue;
    const ran = !result || result.ending === 'done' ? 'ok' : 'error';
    for (const { kind, from, to } of spansOfCall(call, end)) mark(kind === 'undecided' ? 'asking' : ran, from, to);
  }
  const spans: Span[] = [];
  const timeAt = (slot: number) => start + (slot * length) / SLOTS;
  for (let first = 0, slot = 1; slot <= SLOTS; slot += 1) {
    if (slots[slot] === slots[first]) continue;
    const tone = TONES[slots[first] ?? 0];
    if (tone) spans.push({ tone, from: timeAt(first), to: timeAt(slot) });
    first = slot;
  }
  return spans;
}
