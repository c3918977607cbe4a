import { type ChatBox, USER_MESSAGE } from '../../../boxes/box.js';
import { readFileReference } from '../../../domain/files.js';
import { project } from '../../../state/projection.js';
import { sinceCheckpoint } from '../../../state/replay.js';
import type { InputValue } from '../../../state/values.js';
import type { Usage } from '../../../view/usage.js';
import { hasNote } from './notes.js';
import { choosePictures, REQUEST_PICTURE_BYTES } from './pictures.js';
import { firstUnanswered } from './unanswered.js';

/** On the safe side: prose takes about four bytes a token, and code or Chinese about three. */
export const BYTES_PER_TOKEN = 3;
const NOTE_TOKENS = 16;

export function tokensOfText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

export function tokensOf(values: readonly InputValue[]): number {
  const { shown } = choosePictures(values);
  return values.reduce((sum, value) => sum + tokensOfValue(value, shown), 0);
}

function tokensOfValue(value: InputValue, shown: ReadonlySet<ChatBox>): number {
  const tokens = tokensOfText(project(value));
  if (value.kind !== 'box') return tokens;
  const picture = readFileReference(value.box);
  if (picture) return tokens + (shown.has(value.box) ? picture.tokens : 2 * NOTE_TOKENS);
  return tokens + (hasNote(value.box) ? NOTE_TOKENS : 0);
}

/** How full a thread is: what the provider last reported, plus an estimate of what has been added since. */
export class ThreadSize {
  #tokens: number;
  /** Tokens sent to the thread during the current response. The usage reported for that response leaves them out. */
  #steered = 0;
  #lost = false;
  #pictureBytes: number;

  constructor(tokens: number, pictureBytes = 0) {
    this.#tokens = tokens;
    this.#pictureBytes = pictureBytes;
  }

  get pictureBytes(): number {
    return this.#pictureBytes;
  }

  /** If it has not, only a new thread can show them, by leaving out older ones. */
  hasRoomForPictures(values: readonly InputValue[]): boolean {
    return this.#pictureBytes + choosePictures(values).bytes <= REQUEST_PICTURE_BYTES;
  }

  picturesSubmitted(bytes: number): void {
    this.#pictureBytes += bytes;
  }

  get tokens(): number {
    return this.#lost ? Number.POSITIVE_INFINITY : this.#tokens;
  }

  /** Like `tokens`, but still finite after Codex has compacted the thread. */
  get estimate(): number {
    return this.#tokens;
  }

  submitted(tokens: number, how: 'betweenResponses' | 'duringResponse'): void {
    this.#tokens += tokens;
    if (how === 'duringResponse') this.#steered += tokens;
  }

  reported({ inputTokens, outputTokens }: Usage): void {
    if (inputTokens > 0) this.#tokens = inputTokens + outputTokens + this.#steered;
    this.#steered = 0;
  }

  /** Codex has compacted the thread, so what it holds is no longer known. */
  lost(): void {
    this.#lost = true;
  }
}

export interface CheckpointPlan {
  /** The summary that the new one builds on. */
  readonly earlier: string | undefined;
  /** The boxes to summarise. Those after them stay as they are. */
  readonly boxes: readonly ChatBox[];
}

/**
 * Chooses what a checkpoint covers. It leaves the newest quarter of what fits in `budget`, and all the input that the
 * model has yet to answer if that fits. After an overflow, or if that does not fit, it is the newest message that stays.
 */
export function planCheckpoint(history: readonly ChatBox[], budget: number, overflowed: boolean): CheckpointPlan {
  const { checkpoint, later } = sinceCheckpoint(history);
  // tail[i] is the size of later[i] and all that follows it.
  const tail = new Array<number>(later.length + 1).fill(0);
  for (let at = later.length - 1; at >= 0; at -= 1) {
    tail[at] = (tail[at + 1] ?? 0) + tokensOf([{ kind: 'box', box: later[at] as ChatBox }]);
  }
  const recent = tail.findIndex((tokens) => tokens <= Math.min(budget, tail[0] ?? 0) / 4);
  const unanswered = firstUnanswered(later);
  const message = later.findLastIndex(({ type }, at) => at >= unanswered && type === USER_MESSAGE);
  const choices = overflowed && message >= 0 ? [message] : [unanswered, message];
  const fits = (at: number) => at >= 0 && (tail[at] ?? 0) <= budget * 0.9;
  // Results that have overflowed all by themselves can only be read through a summary.
  const kept = overflowed && message < 0 && unanswered === 0 ? recent : (choices.find(fits) ?? recent);
  return { earlier: checkpoint?.summary, boxes: later.slice(0, Math.min(recent, kept)) };
}
