import { isHidden, type ReadingPlace, rowsIn, type Spot } from './reading-place.js';

/** The window is counted from its base: a row that stays within `DRIFT_ROWS` of the view's top. */
const ROWS_ABOVE = 50;
const ROWS_BELOW = 80;
const DRIFT_ROWS = 20;

export interface Rows {
  readonly length: number;
  /** The box that a row shows. These rise with the index. */
  boxIdAt(index: number): number;
}

/** Where a list is to go. With no `boxId` it is the end, and with no `share` the row is centred and focused. */
export interface Goal extends Partial<Spot> {
  /** A card within that row, or after the last row, which is centred and focused in its place. */
  readonly callId?: string;
}

/** Chooses which rows of a list are in the document. It counts in boxes, since a row's index changes as history loads. */
export class RowWindow {
  /** Kept until its box is loaded and shown. */
  goal: Goal | undefined;
  indexes: readonly number[] = [];
  hasEnd = false;
  /** How far back the history must be loaded, for the goal or to fill the window. */
  neededBoxId: number | undefined;
  readonly #place: ReadingPlace;
  #rows: Rows = { length: 0, boxIdAt: () => 0 };
  /** Undefined while the window ends with the list. */
  #baseBoxId: number | undefined;
  #goalIsLoaded = false;
  /** A list that opens at a saved spot shows no other rows first. */
  #hasOpened = false;

  constructor(place: ReadingPlace, saved: Spot | undefined) {
    this.#place = place;
    this.goal = saved ?? {};
  }

  /** Whether the list does not follow its end. */
  get isAway(): boolean {
    return this.#baseBoxId !== undefined || this.goal?.boxId !== undefined;
  }

  /** Whether the reader has gone so far that the window must move. It stays at a goal that has yet to be scrolled to. */
  get isBehind(): boolean {
    if (this.goal && this.#goalIsLoaded) return false;
    return this.#wantedBase() !== this.#baseBoxId;
  }

  /** Moves the window to the goal, or else to the reader's place. */
  move(rows: Rows, firstBoxId: number): void {
    const { goal } = this;
    this.#rows = rows;
    this.#goalIsLoaded = goal !== undefined && (goal.boxId ?? firstBoxId) >= firstBoxId;
    this.#hasOpened ||= this.#goalIsLoaded;
    this.#baseBoxId = this.#goalIsLoaded ? goal?.boxId : this.#wantedBase();
    const base = this.#indexOf(this.#baseBoxId);
    const start = Math.max(0, base - ROWS_ABOVE);
    const end = this.#hasOpened ? Math.min(rows.length, base + ROWS_BELOW) : start;
    this.indexes = Array.from({ length: end - start }, (_, offset) => start + offset);
    this.hasEnd = this.#hasOpened && end === rows.length;
    if (goal && !this.#goalIsLoaded) this.neededBoxId = goal.boxId;
    else this.neededBoxId = base < ROWS_ABOVE ? firstBoxId - 1 : undefined;
  }

  /** Scrolls to the goal, if the last move has put its row in the document, and the list is not covered. */
  arrive(view: HTMLElement): void {
    if (!this.goal || !this.#goalIsLoaded || isHidden(view)) return;
    const { boxId, share, callId } = this.goal;
    this.goal = undefined;
    const index = this.#indexOf(boxId);
    const row = rowsIn(view)[this.indexes.indexOf(index)];
    const within = boxId === undefined ? '.after-rows' : `[data-box="${boxId}"]`;
    const card = callId && view.querySelector<HTMLElement>(`${within} [data-call="${CSS.escape(callId)}"]`);
    if (card) this.#place.present(view, card, this.hasEnd);
    else if (!row) this.#place.follow();
    else if (share === undefined) this.#place.present(view, row, this.hasEnd);
    else this.#place.returnTo(view, row, this.#rows.boxIdAt(index) === boxId ? share : 0);
  }

  #wantedBase(): number | undefined {
    const [read, base] = [this.#place.boxId, this.#baseBoxId];
    if (read === undefined || base === undefined) return read;
    return Math.abs(this.#indexOf(read) - this.#indexOf(base)) > DRIFT_ROWS ? read : base;
  }

  /** The last row at or before a box, or else the first. With no box, it is the index past the end. */
  #indexOf(boxId: number | undefined): number {
    if (boxId === undefined) return this.#rows.length;
    let [low, high] = [0, this.#rows.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.#rows.boxIdAt(middle) <= boxId) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
