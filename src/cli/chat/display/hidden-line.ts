import { Input, matchesKey } from '@earendil-works/pi-tui';
import { bold, dim } from '../../output/style.js';

/** A line that shows a dot for each character. It takes the place of the input line until it is entered or closed. */
export class HiddenLine {
  /** The text, unless the line was closed. */
  readonly entered: Promise<string | undefined>;
  readonly #title: string;
  readonly #input = new Input();
  #finish: (text?: string) => void = () => {};

  /** `onEnd` is called at once, so that the very next key goes to the input line again. */
  constructor(title: string, onEnd: () => void) {
    this.#title = title;
    this.entered = new Promise((resolve) => {
      this.#finish = (text) => {
        onEnd();
        resolve(text);
      };
    });
  }

  close(): void {
    this.#finish();
  }

  press(key: string): void {
    if (matchesKey(key, 'escape') || matchesKey(key, 'ctrl+c')) this.close();
    else if (matchesKey(key, 'enter')) this.#finish(this.#input.getValue());
    else this.#input.handleInput(key);
  }

  render(): string[] {
    const dots = '•'.repeat([...this.#input.getValue()].length);
    return [`${bold(this.#title)} ${dim('Not shown or stored · Enter types it · Esc closes')}`, `> ${dots}`];
  }
}
