import { Input, matchesKey, type SelectItem, SelectList } from '@earendil-works/pi-tui';
import { messageOf } from '../../../base/errors.js';
import { bold, dim, red } from '../../output/style.js';
import { oneLine } from '../../output/terminal.js';
import { editorTheme } from './theme.js';

const ROWS = 8;
const COLUMNS = { minPrimaryColumnWidth: 24, maxPrimaryColumnWidth: 44 };

export interface Choice {
  readonly title: string;
  /** What the search line starts with. */
  readonly query: string;
  /** The items must be safe to print. */
  search(query: string): Promise<SelectItem[]>;
}

export interface Picked {
  /** That of the item which was picked, if one was. */
  readonly value?: string;
  /** The keys that came after the Enter which picked it. They are meant for the input line. */
  readonly laterKeys: readonly string[];
}

/** A list with a search line. It takes the place of the input line until an item is picked or the list is closed. */
export class Picker {
  readonly picked: Promise<Picked>;
  readonly #choice: Choice;
  readonly #redraw: () => void;
  readonly #input = new Input();
  #list: SelectList | undefined;
  #notice = dim('  Searching…');
  /** One search at a time, so that the last answer is to the last question. */
  #searching = Promise.resolve();
  #searched: string | undefined;
  /** Present while an Enter waits for the search. */
  #laterKeys: string[] | undefined;
  #finish: (picked: Picked) => void = () => {};

  constructor(choice: Choice, redraw: () => void) {
    this.#choice = choice;
    this.#redraw = redraw;
    this.picked = new Promise((resolve) => {
      this.#finish = resolve;
    });
    this.#input.focused = true;
    this.#input.handleInput(choice.query);
    this.#search();
  }

  close(): void {
    this.#finish({ laterKeys: [] });
  }

  press(key: string): void {
    if (matchesKey(key, 'escape') || matchesKey(key, 'ctrl+c')) this.close();
    else if (this.#laterKeys) this.#laterKeys.push(key);
    else if (matchesKey(key, 'up') || matchesKey(key, 'down')) this.#list?.handleInput(key);
    else if (matchesKey(key, 'enter')) void this.#pick();
    else {
      this.#input.handleInput(key);
      this.#search();
    }
  }

  render(width: number): string[] {
    return [
      `${bold(this.#choice.title)} ${dim('Type to search · Enter opens · Esc closes')}`,
      ...this.#input.render(width),
      ...(this.#list?.render(width) ?? [this.#notice]),
    ];
  }

  /** It picks from the answer to what was typed, which may not have come yet. */
  async #pick(): Promise<void> {
    const laterKeys: string[] = [];
    this.#laterKeys = laterKeys;
    await this.#searching;
    const item = this.#list?.getSelectedItem();
    if (item) return this.#finish({ value: item.value, laterKeys });
    this.#laterKeys = undefined;
    for (const key of laterKeys) this.press(key);
    this.#redraw();
  }

  #search(): void {
    this.#searching = this.#searching.then(async () => {
      const query = this.#input.getValue().trim();
      if (query === this.#searched) return;
      this.#searched = query;
      try {
        const items = await this.#choice.search(query);
        this.#list = items.length > 0 ? new SelectList(items, ROWS, editorTheme.selectList, COLUMNS) : undefined;
        this.#notice = dim('  Nothing is found.');
      } catch (error) {
        this.#list = undefined;
        this.#notice = red(`! ${oneLine(messageOf(error))}`);
      }
      this.#redraw();
    });
  }
}
