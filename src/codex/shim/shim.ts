import { MeanwhileError } from '../../base/errors.js';
import type { ShimOutput } from '../../state/values.js';
import type { Usage } from '../../view/usage.js';
import type {
  NativeTool,
  Provider,
  Thread,
  ThreadOptions,
  ToolCall,
  Turn,
  TurnEvent,
  TurnOptions,
} from '../provider.js';
import { Draft, type DraftChange } from './draft.js';
import { type BoxReader, inputOf, splitByRole } from './input.js';

/** The text with which the shim answers every valid native call. The real result comes later, as a box. */
export const ASYNC_TOOL_ACKNOWLEDGEMENT = 'Accepted. Results come as Tool Result boxes.';

/** Converts between your boxes and what the model reads and calls. `codec` is the one for a `ConversationState`. */
export interface BoxCodec<B> extends BoxReader<B> {
  /** The native tools that each thread is started with. */
  readonly tools: readonly NativeTool[];
  /** Converts a native call into a box for the launcher. */
  toolCallBox(call: ToolCall): B;
  /**
   * If this method returns a message, the call is answered with that message and never reaches the launcher. The
   * message must be fixed text that is safe to display, so never build it from the call.
   */
  malformedToolCallMessage?(box: B): string | undefined;
}

/**
 * A launcher's access to the turn while the calls of one wave are unanswered. A wave is the native calls that arrive
 * back to back.
 */
export interface Wave<B> {
  /**
   * Resolves with `laterCall` if another wave of this response will be able to steer, or with `responseEnd` if none
   * will. A broken stream stays silent while a call is unanswered, so wait for this promise with a time limit.
   */
  readonly next: Promise<'laterCall' | 'responseEnd'>;
  /**
   * The response's tokens, once `next` has found the response's end. The `responseEnd` event comes only with
   * `readRest`, or when the wave ends.
   */
  readonly usage: Usage | undefined;
  /** Resolves with whether Codex waits for one of the wave's answers. If not, Codex has moved on, so do not steer. */
  readonly held: Promise<boolean>;
  /**
   * Reads what has come since the wave's calls, up to the end of their response. Resolves with false if that end has
   * not come, or if another call lies before it. Call this method before a long wait, so that nothing stays unread.
   */
  readRest(): Promise<boolean>;
  /** Takes the text that `readRest` has read. Text that is not taken goes with the next wave. */
  takeText(): string;
  /** Puts boxes into the next model request. */
  steer(boxes: readonly B[]): Promise<void>;
}

/** Your code that stores and starts the model's calls, which a `Shim` hands over one wave at a time. */
export interface ToolCallLauncher<B> {
  /**
   * Takes the model's text since the last wave, and this wave's valid calls. Several messages in `text` are joined by a
   * blank line. No call is answered until the method resolves.
   */
  launchStage(text: string, boxes: B[], wave: Wave<B>): void | Promise<void>;
  /**
   * Called when the model goes on without having made a call. `after` is `commentary` if another message or a web
   * search follows a remark. It is `response` if another response follows one that did not end the turn, or that asked
   * for a search. `text` is what the model has finished so far, unless that is the start of its answer.
   *
   * Codex waits for no call here, so do not steer. Without this method, all text waits for the next wave or for the end
   * of the turn.
   */
  continueStage?(text: string, after: 'commentary' | 'response'): void | Promise<void>;
}

/** What a `Shim` is made with. `B` is the type of your boxes. */
export interface ShimOptions<B> extends Omit<ThreadOptions, 'tools'> {
  /** The `Adapter` that starts the shim's thread. Many shims can share one adapter. */
  readonly adapter: Pick<Provider, 'startThread'>;
  /** Converts between your boxes and what the model reads and calls. */
  readonly codec: BoxCodec<B>;
  /** Takes each wave of the model's calls. */
  readonly launcher: ToolCallLauncher<B>;
}

/** An event of a running turn, for display and accounting. A `discard` voids every delta since the last wave. */
export type ShimEvent =
  DraftChange | Extract<TurnEvent, { type: 'reasoning' | 'search' | 'responseEnd' | 'compacted' }>;

/** The options of one turn of a `Shim`. */
export interface InferOptions extends Pick<TurnOptions, 'outputSchema'> {
  /** Aborting this signal interrupts the turn, and `infer` then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Called once Codex has taken the input. */
  readonly onStart?: () => void;
  /** Called with each piece of text or reasoning, each search, and the usage of each response. */
  readonly onEvent?: (event: ShimEvent) => void;
}

/**
 * Runs one conversation's turns on Codex, one at a time, and hands each wave of calls to a launcher. A shim uses no
 * timer.
 */
export class Shim<B> {
  readonly #options: ShimOptions<B>;
  #phase: 'ready' | 'busy' | 'unusable' = 'ready';
  #thread: Thread | undefined;
  #recorded: B[] = [];
  #draft = new Draft();
  #response: 'noCalls' | 'calls' | 'endedWithoutCalls' = 'noCalls';

  constructor(options: ShimOptions<B>) {
    this.#options = options;
  }

  /**
   * Whether the next turn would continue a thread. If not, that turn needs the whole conversation. A thread that has
   * died is never replaced silently: `infer` rejects until `closeConversation` has been called.
   */
  get hasThread(): boolean {
    return this.#phase !== 'unusable' && this.#thread?.alive === true;
  }

  /** The model that the shim's thread uses, once there is a thread. */
  get model(): string | undefined {
    return this.#thread?.model;
  }

  /** The latest turn's finished messages that the launcher was not given. Store this text if the turn is cut short. */
  get unstagedText(): string {
    return this.#draft.finished;
  }

  /** The text so far of the message that is still being written, which follows `unstagedText`. */
  get unfinishedText(): string {
    return this.#draft.unfinished;
  }

  /** Keeps boxes to put before the input of the next turn that Codex accepts. */
  record(...boxes: B[]): void {
    this.#recorded.push(...boxes);
  }

  /**
   * Sends boxes to the model, runs the turn to its end, and returns the text after the last wave. If Codex refuses to
   * start the turn, the shim stays ready. Any later failure, also of the launcher, closes the thread, and further calls
   * reject with `shim_unusable`. Rejects with `busy` while another turn runs.
   */
  async infer(
    boxes: readonly B[] = [],
    { signal, onStart, onEvent, outputSchema }: InferOptions = {},
  ): Promise<ShimOutput<B>> {
    this.#requireReady();
    this.#draft = new Draft();
    this.#response = 'noCalls';
    signal?.throwIfAborted();
    this.#phase = 'busy';
    const turn = await this.#start(boxes, { signal, outputSchema }).catch((error) => {
      this.#phase = 'ready';
      throw error;
    });
    const interrupt = () => turn.interrupt();
    signal?.addEventListener('abort', interrupt);
    try {
      onStart?.();
      const text = await this.#read(turn, { signal, onEvent });
      this.#phase = 'ready';
      return { items: text ? [{ kind: 'text', text }] : [] };
    } catch (error) {
      this.#phase = 'unusable';
      interrupt();
      void this.#thread?.close();
      if (this.#options.webSearch) await reportUnreadSearches(turn, onEvent);
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener('abort', interrupt);
    }
  }

  /** Frees the thread between turns, so that the next turn starts a new one. The boxes from `record` are kept. */
  async closeConversation(): Promise<void> {
    this.#requireReady();
    const thread = this.#thread;
    this.#thread = undefined;
    await thread?.close();
  }

  #requireReady(): void {
    if (this.#phase === 'busy') throw new MeanwhileError('busy', 'The shim is running a turn.');
    if (this.#phase === 'unusable') {
      throw new MeanwhileError('shim_unusable', 'A turn of this shim failed. Make a new shim, and replay the history.');
    }
  }

  async #start(boxes: readonly B[], { signal, outputSchema }: InferOptions): Promise<Turn> {
    const { adapter, codec, instructions, model, effort, webSearch } = this.#options;
    this.#thread ??= await adapter.startThread({ instructions, model, effort, webSearch, tools: codec.tools });
    signal?.throwIfAborted();
    const prefix = [...this.#recorded];
    const { history, input } = splitByRole(codec, [...prefix, ...boxes]);
    const turn = await this.#thread.startTurn(input, { history, outputSchema });
    this.#recorded = this.#recorded.slice(prefix.length);
    return turn;
  }

  async #read(turn: Turn, { signal, onEvent }: InferOptions): Promise<string> {
    for (;;) {
      signal?.throwIfAborted();
      const event = await turn.next();
      try {
        signal?.throwIfAborted();
        const after = this.#continuation(event);
        const { launcher } = this.#options;
        if (after && launcher.continueStage) {
          await launcher.continueStage(this.#draft.phase === 'final' ? '' : this.#draft.take(), after);
          signal?.throwIfAborted();
        }
      } catch (error) {
        if (event.type === 'search') onEvent?.(event);
        throw error;
      }
      switch (event.type) {
        case 'completed':
          return this.#draft.finished;
        case 'failed':
          throw event.error;
        case 'call':
          await this.#handleWave(turn, event.call, { signal, onEvent });
          break;
        default:
          this.#report(event, onEvent);
      }
    }
  }

  /** Codex does not say whether a response ends the turn, so it is the next event that shows the model going on. */
  #continuation({ type }: TurnEvent): 'commentary' | 'response' | undefined {
    if (type === 'completed' || type === 'failed' || type === 'compacted') return undefined;
    // A search's result can follow its response's end. It must be reported before the launcher may close the turn.
    if (type === 'search') return this.#draft.finished && this.#draft.phase !== 'final' ? 'commentary' : undefined;
    if (this.#response === 'endedWithoutCalls') {
      this.#response = 'noCalls';
      return 'response';
    }
    return this.#draft.phase === 'commentary' && (type === 'delta' || type === 'text') ? 'commentary' : undefined;
  }

  async #handleWave(turn: Turn, first: ToolCall, { signal, onEvent }: InferOptions): Promise<void> {
    const { codec, launcher } = this.#options;
    this.#response = 'calls';
    const calls = [first];
    for (let event = turn.peek(); event?.type === 'call'; event = turn.peek()) {
      calls.push(event.call);
      await turn.next();
    }
    const converted = calls.map((call) => {
      const box = codec.toolCallBox(call);
      return { call, box, problem: codec.malformedToolCallMessage?.(box) };
    });
    const valid = converted.filter(({ problem }) => problem === undefined).map(({ box }) => box);
    signal?.throwIfAborted();
    let usage: Usage | undefined;
    await launcher.launchStage(this.#draft.take(), valid, {
      next: turn.until(endsWait).then((event) => {
        if (event.type === 'responseEnd') usage = event.usage;
        return event.type === 'call' ? 'laterCall' : 'responseEnd';
      }),
      get usage() {
        return usage;
      },
      held: turn.holds(calls),
      readRest: () => this.#readRest(turn, { signal, onEvent }),
      takeText: () => this.#draft.take(),
      steer: (boxes) => turn.steer(inputOf(codec, boxes)),
    });
    signal?.throwIfAborted();
    for (const { call, problem } of converted) {
      turn.respond(call, { success: problem === undefined, output: problem ?? ASYNC_TOOL_ACKNOWLEDGEMENT });
    }
  }

  async #readRest(turn: Turn, { signal, onEvent }: InferOptions): Promise<boolean> {
    for (let event = turn.peek(); event && isPassive(event); event = turn.peek()) {
      await turn.next();
      signal?.throwIfAborted();
      this.#report(event, onEvent);
      if (event.type === 'responseEnd') return true;
    }
    return false;
  }

  #report(event: PassiveEvent, onEvent: InferOptions['onEvent']): void {
    if (event.type === 'responseEnd') this.#response = this.#response === 'calls' ? 'noCalls' : 'endedWithoutCalls';
    // The response that has just ended was Codex's own summary.
    if (event.type === 'compacted') this.#response = 'noCalls';
    if (event.type !== 'delta' && event.type !== 'text' && event.type !== 'discard') onEvent?.(event);
    else for (const change of this.#draft.apply(event)) onEvent?.(change);
  }
}

/** A search has taken place even if its turn then fails or is interrupted. */
async function reportUnreadSearches(turn: Turn, onEvent: InferOptions['onEvent']): Promise<void> {
  for (let event = turn.peek(); event && event.type !== 'completed' && event.type !== 'failed'; event = turn.peek()) {
    await turn.next();
    if (event.type === 'search') onEvent?.(event);
  }
}

/** Codex does not wait for a call that it rejects, so that call's wave could not steer, and does not count as a later one. */
function endsWait(event: TurnEvent): boolean {
  return event.type === 'responseEnd' || event.type === 'discard' || (event.type === 'call' && !event.call.rejection);
}

/** An event that is only passed on: it starts no wave and does not end the turn. */
type PassiveEvent = Exclude<TurnEvent, { type: 'call' | 'completed' | 'failed' }>;

function isPassive(event: TurnEvent): event is PassiveEvent {
  return event.type !== 'call' && event.type !== 'completed' && event.type !== 'failed';
}
