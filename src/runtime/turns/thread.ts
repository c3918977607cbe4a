import pLimit from 'p-limit';
import type { ToolCallId } from '../../boxes/call-id.js';
import type { Provider, Thread, ThreadOptions } from '../../codex/provider.js';
import { Shim, type ToolCallLauncher } from '../../codex/shim/shim.js';
import type { CallRecord } from '../../domain/calls.js';
import { utcOffsetAt } from '../../domain/control.js';
import { codec } from '../../state/codec.js';
import {
  bringsMessage,
  imageOf,
  modelInput,
  type Notes,
  type Passage,
  REQUEST_PICTURE_BYTES,
} from '../../state/model-input.js';
import type { BoxValue, InputValue } from '../../state/values.js';
import { withFile } from '../../store/pages.js';
import type { Usage } from '../../view/usage.js';
import { openCallNotes } from '../calls/call-reports.js';
import type { ConversationContext } from '../calls/context.js';
import type { Journal } from '../journal/journal.js';

/** On the safe side: prose takes about four bytes a token, and code or Chinese about three. */
export const BYTES_PER_TOKEN = 3;

/** In a replay, the model's own words take two changes of role, which the provider frames. */
const ROLE_TOKENS = 16;

const LARGE_PICTURE_BYTES = 4_000_000;
/** Input is copied a few times on its way to Codex, so the large inputs of a process go one at a time. */
const oneLargeInput = pLimit(1);

/** What a thread is started with. When any of it changes, the thread is replaced. */
export type ThreadSetup = Omit<ThreadOptions, 'tools'>;

/** What passes through a thread's shim: passages in, and the model's calls out. */
export type ThreadValue = Passage | BoxValue;

export function tokensOfText(text: string): number {
  return Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
}

export function tokensOf(input: readonly Passage[]): number {
  return input.reduce(
    (sum, { text, speech, picture }) => sum + tokensOfText(text) + (speech ? ROLE_TOKENS : 0) + (picture?.tokens ?? 0),
    0,
  );
}

function pictureBytesOf(input: readonly Passage[]): number {
  return input.reduce((sum, { picture }) => sum + (picture?.bytes ?? 0), 0);
}

export function notesOf(journal: Journal): Notes {
  const { control } = journal;
  const iso = (ms: number) => new Date(ms).toISOString();
  return {
    timeOf: (boxId) => (boxId > (control.imported ?? 0) ? journal.timeOf(boxId)?.from : undefined),
    localTime(at) {
      const offsetMs = utcOffsetAt(control, at) * 60_000;
      return `${iso(at + offsetMs).slice(0, 19)}${offsetMs < 0 ? '-' : '+'}${iso(Math.abs(offsetMs)).slice(11, 16)}`;
    },
  };
}

/**
 * Codex's copy of what the model has read, and how full it is. It starts with its first turn, and can outlast the
 * conversation's actor. After a turn that fails, it is of no more use.
 */
export class ModelThread {
  readonly setup: ThreadSetup;
  /** The calls that it has been told await approval. */
  readonly #told = new Set<ToolCallId>();
  /** The pictures of the input that is being sent. */
  readonly #pictures = new Map<ThreadValue, string | undefined>();
  #native: Thread | undefined;
  #inUse: Promise<unknown> = Promise.resolve();
  /** What the provider last reported, plus an estimate of what has been added since. */
  #tokens: number;
  /** Tokens added during the current response. The usage reported for that response leaves them out. */
  #steered = 0;
  #compacted = false;
  #pictureBytes = 0;

  constructor(setup: ThreadSetup) {
    this.setup = setup;
    this.#tokens = tokensOfText(setup.instructions);
  }

  get alive(): boolean {
    return this.#native?.alive === true;
  }

  /** The model that it really uses, once it has started. */
  get model(): string | undefined {
    return this.#native && (this.#native.model ?? this.setup.model ?? 'unknown');
  }

  get tokens(): number {
    return this.#compacted ? Number.POSITIVE_INFINITY : this.#tokens;
  }

  /** Like `tokens`, but still finite after Codex has compacted the thread. */
  get estimate(): number {
    return this.#tokens;
  }

  get pictureBytes(): number {
    return this.#pictureBytes;
  }

  /** If it has not, only a new thread can show them, by leaving out older ones. */
  hasRoomForPictures(input: readonly Passage[]): boolean {
    return this.#pictureBytes + pictureBytesOf(input) <= REQUEST_PICTURE_BYTES;
  }

  /** A request that is not stored yet does not count: the end of its script can still withdraw it in the same write. */
  untoldApprovals(journal: Journal): CallRecord[] {
    const awaits = (call: CallRecord | undefined) => call?.phase.kind === 'awaitingApproval';
    return journal.calls.filter(
      (call) => awaits(call) && !this.#told.has(call.callId) && awaits(journal.storedCall(call.callId)),
    );
  }

  /** The input to send for these values. It tells of each request for approval once, and of the open calls with each message. */
  read(journal: Journal, values: readonly InputValue[]): Passage[] {
    const untold = this.untoldApprovals(journal);
    for (const { callId } of untold) this.#told.add(callId);
    const approvals = [...new Set(untold.map(({ boxId }) => boxId))];
    const open = bringsMessage(values) ? openCallNotes(journal) : undefined;
    return modelInput(values, { ...notesOf(journal), approvals, open });
  }

  added(input: readonly Passage[], when: 'betweenResponses' | 'duringResponse'): void {
    const tokens = tokensOf(input);
    this.#tokens += tokens;
    this.#pictureBytes += pictureBytesOf(input);
    if (when === 'duringResponse') this.#steered += tokens;
  }

  reported({ inputTokens, outputTokens }: Usage): void {
    if (inputTokens > 0) this.#tokens = inputTokens + outputTokens + this.#steered;
    this.#steered = 0;
  }

  /** Codex has replaced older input with a summary of its own, so what the thread holds is no longer known. */
  compacted(): void {
    this.#compacted = true;
  }

  /** A shim for one turn on this thread. */
  shim(provider: Provider, launcher: ToolCallLauncher<ThreadValue>): Shim<ThreadValue> {
    return new Shim<ThreadValue>({
      ...this.setup,
      adapter: { startThread: async (options) => (this.#native ??= await provider.startThread(options)) },
      launcher,
      codec: {
        ...codec,
        boxText: (value) => (value.kind === 'passage' ? value.text : codec.boxText(value)),
        boxSpeech: (value) => (value.kind === 'passage' ? value.speech : undefined),
        boxImage: (value) => {
          const picture = this.#pictures.get(value);
          this.#pictures.delete(value);
          return picture;
        },
      },
    });
  }

  /**
   * Reads the pictures that `submit` is to send, and returns its result. Each is dropped from memory once it is in the
   * input. `submit` can call `sent` to say that Codex has the input, before it resolves.
   */
  withPictures<T>(
    { env, feed }: ConversationContext,
    input: readonly Passage[],
    submit: (sent: () => void) => Promise<T>,
  ): Promise<T> {
    const send = async (sent: () => void) => {
      try {
        for (const passage of input) {
          if (passage.box && passage.picture)
            this.#pictures.set(passage, imageOf(await withFile(env.store, feed, passage.box)));
        }
        return await submit(sent);
      } finally {
        this.#pictures.clear();
        sent();
      }
    };
    if (pictureBytesOf(input) <= LARGE_PICTURE_BYTES) return send(() => {});
    return new Promise((resolve) => void oneLargeInput(() => new Promise<void>((sent) => resolve(send(sent)))));
  }

  /** Follows `turn`, and makes `close` wait for it. */
  usedBy<T>(turn: Promise<T>): Promise<T> {
    this.#inUse = turn.catch(() => undefined);
    return turn;
  }

  /** Frees the native thread, once a turn that is being aborted has let go of it. */
  async close(): Promise<void> {
    await this.#inUse;
    await this.#native?.close();
  }
}
