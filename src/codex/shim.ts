import { MeanwhileError } from '../boxes/errors.js';
import type { ShimOutput } from '../state/values.js';
import { Draft, type DraftChange } from './draft.js';
import type {
  Input,
  NativeTool,
  Provider,
  Thread,
  ThreadOptions,
  ToolCall,
  Turn,
  TurnEvent,
  Usage,
} from './provider.js';

/** The native result of every valid call. */
export const ASYNC_TOOL_ACKNOWLEDGEMENT =
  'Accepted. A tool reports in a Tool Result box, possibly at once. Do not poll or repeat the call. ' +
  'If you have nothing else to do, end your turn: the result will wake you.';

/** Converts between a consumer's boxes and what the model reads and calls. */
export interface BoxCodec<B> {
  readonly tools: readonly NativeTool[];
  toolCallBox(call: ToolCall): B;
  boxText(box: B): string;
  /** A picture to show after the box's text, as a `data:` URL. */
  boxImage?(box: B): string | undefined;
  /**
   * Keeps a converted call from the launcher, and answers it with the returned message. The message must be fixed text
   * that is safe to display: never build it from the call.
   */
  malformedToolCallMessage?(box: B): string | undefined;
}

/** The turn, as a launcher sees it while the wave's calls are unanswered. */
export interface Wave<B> {
  /**
   * `laterCall` if another wave of this response will be able to steer, or `responseEnd` if none will. A broken stream
   * stays silent while a call is held, so wait for this with a bound.
   */
  readonly next: Promise<'laterCall' | 'responseEnd'>;
  /** What the response cost, once `next` has found its end. Its `responseEnd` event comes only after the wave. */
  readonly usage: Usage | undefined;
  /** Whether Codex is waiting for one of the wave's answers. If not, it has moved on by itself: do not steer. */
  readonly held: Promise<boolean>;
  /** Puts boxes into the next model request. */
  steer(boxes: readonly B[]): Promise<void>;
}

export interface ToolCallLauncher<B> {
  /** Takes the text since the last wave, and this wave's valid calls. No call is answered until it resolves. */
  launchStage(text: string, boxes: B[], wave: Wave<B>): void | Promise<void>;
}

export interface ShimOptions<B> extends Omit<ThreadOptions, 'tools'> {
  readonly adapter: Pick<Provider, 'startThread'>;
  readonly codec: BoxCodec<B>;
  readonly launcher: ToolCallLauncher<B>;
}

/** For display and accounting. A `discard` voids every delta since the last wave. */
export type ShimEvent = DraftChange | Extract<TurnEvent, { type: 'responseEnd' | 'compacted' }>;

export interface InferOptions {
  /** Interrupts the turn; `infer` then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  readonly onEvent?: (event: ShimEvent) => void;
}

/** Runs one conversation's turns, one at a time, and hands each wave of calls to a launcher. It uses no timer. */
export class Shim<B> {
  readonly #options: ShimOptions<B>;
  #phase: 'ready' | 'busy' | 'unusable' = 'ready';
  #thread: Thread | undefined;
  #recorded: B[] = [];
  #draft = new Draft();

  constructor(options: ShimOptions<B>) {
    this.#options = options;
  }

  /**
   * Whether the next turn would continue a thread. If not, it needs the whole conversation. A thread that has died is
   * never replaced silently: `infer` rejects until `closeConversation` has let it go.
   */
  get hasThread(): boolean {
    return this.#phase !== 'unusable' && this.#thread?.alive === true;
  }

  /** The latest turn's whole messages that no wave has carried: what is worth keeping if it is cut short. */
  get unstagedText(): string {
    return this.#draft.finished;
  }

  /** Keeps boxes to put before the input of the next turn that Codex accepts. */
  record(...boxes: B[]): void {
    this.#recorded.push(...boxes);
  }

  /**
   * Runs a turn to its end and returns the text after its last wave. If the turn is refused, the shim stays ready.
   * Any later failure, the launcher's included, closes the thread and leaves the shim unusable.
   */
  async infer(boxes: readonly B[] = [], { signal, onEvent }: InferOptions = {}): Promise<ShimOutput<B>> {
    this.#requireReady();
    this.#draft = new Draft();
    signal?.throwIfAborted();
    this.#phase = 'busy';
    const turn = await this.#start(boxes, signal).catch((error) => {
      this.#phase = 'ready';
      throw error;
    });
    const interrupt = () => turn.interrupt();
    signal?.addEventListener('abort', interrupt);
    try {
      const text = await this.#read(turn, { signal, onEvent });
      this.#phase = 'ready';
      return { items: text ? [{ kind: 'text', text }] : [] };
    } catch (error) {
      this.#phase = 'unusable';
      interrupt();
      void this.#thread?.close();
      throw signal?.aborted ? signal.reason : error;
    } finally {
      signal?.removeEventListener('abort', interrupt);
    }
  }

  /** Frees the thread of a ready shim; the next turn starts a fresh one. Recorded boxes are kept. */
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

  async #start(boxes: readonly B[], signal: AbortSignal | undefined): Promise<Turn> {
    const { adapter, codec, instructions, model, effort } = this.#options;
    this.#thread ??= await adapter.startThread({ instructions, model, effort, tools: codec.tools });
    signal?.throwIfAborted();
    const prefix = [...this.#recorded];
    const turn = await this.#thread.startTurn(this.#input([...prefix, ...boxes]));
    this.#recorded = this.#recorded.slice(prefix.length);
    return turn;
  }

  async #read(turn: Turn, { signal, onEvent }: InferOptions): Promise<string> {
    for (;;) {
      signal?.throwIfAborted();
      const event = await turn.next();
      signal?.throwIfAborted();
      switch (event.type) {
        case 'completed':
          return this.#draft.finished;
        case 'failed':
          throw event.error;
        case 'call':
          await this.#launch(turn, event.call, signal);
          break;
        case 'reasoning':
          break;
        case 'responseEnd':
        case 'compacted':
          onEvent?.(event);
          break;
        default:
          for (const change of this.#draft.apply(event)) onEvent?.(change);
      }
    }
  }

  async #launch(turn: Turn, first: ToolCall, signal: AbortSignal | undefined): Promise<void> {
    const { codec, launcher } = this.#options;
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
      steer: (boxes) => turn.steer(this.#input(boxes)),
    });
    signal?.throwIfAborted();
    for (const { call, problem } of converted) {
      turn.respond(call, { success: problem === undefined, output: problem ?? ASYNC_TOOL_ACKNOWLEDGEMENT });
    }
  }

  #input(boxes: readonly B[]): Input {
    const { codec } = this.#options;
    const parts: (string | { image: string })[] = [];
    let texts: string[] = [];
    for (const box of boxes) {
      texts.push(codec.boxText(box));
      const image = codec.boxImage?.(box);
      if (image === undefined) continue;
      parts.push(texts.join('\n'), { image });
      texts = [''];
    }
    const rest = texts.join('\n');
    return parts.length === 0 ? rest : [...parts, ...(rest ? [rest] : [])];
  }
}

/** A call that Codex rejects holds nothing open, so the flush cannot be left to its wave. */
function endsWait(event: TurnEvent): boolean {
  return event.type === 'responseEnd' || event.type === 'discard' || (event.type === 'call' && !event.call.rejection);
}
