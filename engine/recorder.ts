import { hasMoreValues } from '../src/base/json-text.js';
import {
  type Action,
  type Failure,
  INPUT_VALUES,
  PRINTED_CHARS,
  RETURNED_CHARS,
  type Reaction,
  type ScriptSetup,
} from '../src/engines/protocol.js';

/** Each one wakes the model, so later ones are only printed. */
const MAX_NOTICES = 100;
const NOTICE_CHARS = 10_000;
const MAX_PICTURES = 1000;
const NAME_CHARS = 200;
const ERROR_CHARS = 2000;
/** About 300 years. */
const LONGEST_TIMER_MS = 1e13;

/** Collects what a script does, within its limits. The first end counts, and nothing after it. */
export class Recorder {
  readonly #setup: ScriptSetup;
  /** The calls and timers that the script still waits for. */
  readonly #open = new Set<number>();
  readonly #pictures = new Set<string>();
  #actions: Action[] = [];
  #made = 0;
  #inputChars = 0;
  #notices = 0;
  #printed = { head: '', tail: '', omitted: 0, changed: false };
  #returned: { readonly text: string | undefined } | undefined;
  #failure: Failure | undefined;

  constructor(setup: ScriptSetup) {
    this.#setup = setup;
  }

  get hasEnded(): boolean {
    return this.#returned !== undefined || this.#failure !== undefined;
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  get waitsForNothing(): boolean {
    return this.#open.size === 0;
  }

  call(name: string, input: string, fresh: boolean): number {
    const { inputChars = Number.POSITIVE_INFINITY } = this.#setup;
    if (input.length > inputChars || hasMoreValues(input, INPUT_VALUES)) this.failed({ kind: 'input' });
    this.#inputChars += input.length;
    if (this.#inputChars > this.#setup.memoryBytes && !this.hasEnded) this.failed({ kind: 'memory' });
    return this.#make((index) => ({ type: 'call', index, name: name.slice(0, NAME_CHARS), input, fresh }));
  }

  timer(ms: number): number {
    return this.#make((index) => ({
      type: 'timer',
      index,
      ms: Math.ceil(Math.min(Math.max(ms || 0, 0), LONGEST_TIMER_MS)),
    }));
  }

  clearTimer(index: number): void {
    if (!this.hasEnded && this.#open.delete(index)) this.#actions.push({ type: 'clearTimer', index });
  }

  /** Returns false if the script has made nothing with this index. */
  delivered(index: number): boolean {
    this.#open.delete(index);
    return index < this.#made;
  }

  print(text: string): void {
    if (this.hasEnded) return;
    const { head, tail, omitted } = this.#printed;
    const line = `${text}\n`;
    const room = Math.max(0, PRINTED_CHARS / 2 - head.length);
    const rest = tail + line.slice(room);
    // The tail is cut only when it has doubled, so that printing costs the same however much there is.
    const over = rest.length > PRINTED_CHARS ? rest.length - PRINTED_CHARS / 2 : 0;
    this.#printed = {
      head: head + line.slice(0, room),
      tail: rest.slice(over),
      omitted: omitted + over,
      changed: true,
    };
  }

  notify(text: string): void {
    this.#notices += 1;
    if (this.#notices > MAX_NOTICES) this.print(text);
    else if (!this.hasEnded) this.#actions.push({ type: 'notify', text: text.slice(0, NOTICE_CHARS) });
  }

  picture(handle: string): void {
    if (!this.hasEnded && this.#pictures.size < MAX_PICTURES) this.#pictures.add(handle.slice(0, NAME_CHARS));
  }

  returned(text: string | undefined): void {
    if (!this.hasEnded) this.#returned = { text: text?.slice(0, RETURNED_CHARS + 1) };
  }

  /** A script that has returned can still fail, but only for a rejection that it never handled. */
  failed(failure: Failure): void {
    if (this.#returned && failure.kind !== 'unhandled') return;
    // A line past the code's end is in what `functionSource` has added.
    const line = (failure.line ?? 0) <= this.#setup.code.split('\n').length ? failure.line : undefined;
    this.#failure ??= { ...failure, line, error: failure.error?.slice(0, ERROR_CHARS) };
  }

  /** What has been done since the last reaction. */
  takeReaction(): Reaction {
    const actions = this.#actions;
    const printed = this.#printed.changed ? this.#printedText() : undefined;
    this.#actions = [];
    this.#printed.changed = false;
    const end = { failure: this.#failure, returned: this.#returned?.text, pictures: [...this.#pictures] };
    return { actions, printed, end: this.hasEnded ? end : undefined };
  }

  #make(action: (index: number) => Action): number {
    if (this.#made === this.#setup.maxCalls && !this.hasEnded) this.failed({ kind: 'calls' });
    if (this.hasEnded) return -1;
    this.#open.add(this.#made);
    this.#actions.push(action(this.#made));
    return this.#made++;
  }

  #printedText(): string {
    const { head, tail, omitted } = this.#printed;
    const over = Math.max(0, tail.length - PRINTED_CHARS / 2);
    const gap = omitted + over > 0 ? `\n(${omitted + over} characters are left out. Print less.)\n` : '';
    return (head + gap + tail.slice(over)).slice(0, -1);
  }
}
