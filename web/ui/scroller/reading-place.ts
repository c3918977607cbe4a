const AT_END_PX = 24;
const ROUNDING_PX = 2;
const MARGIN_PX = 20;
/** A row can go, so the place is held by several. */
const ANCHORS = 5;

/** A point in a history that means the same in any list of it, at any width: a box, and a share of its row's height. */
export interface Spot {
  readonly boxId: number;
  readonly share: number;
}

/** Where this tab last read a conversation. Nothing is kept for its end. */
export function savedSpot(id: string): Spot | undefined {
  const [boxId, share = 0] = sessionStorage.getItem(`place:${id}`)?.split(' ').map(Number) ?? [];
  return boxId ? { boxId, share } : undefined;
}

function saveSpot(id: string, spot: Spot | undefined): void {
  if (spot) sessionStorage.setItem(`place:${id}`, `${spot.boxId} ${spot.share}`);
  else sessionStorage.removeItem(`place:${id}`);
}

/** Holds the reader's place in a scrolling list while its rows come, go and change their height. */
export class ReadingPlace {
  /** The row at the top of the view. Undefined while the list follows its end. */
  boxId: number | undefined;
  /** What the reader has just opened. Following the end must not scroll it away. */
  opened: HTMLDetailsElement | null = null;
  readonly #id: string;
  #top = 0;
  #anchors: { readonly row: HTMLElement; readonly offset: number }[] = [];
  /** The card under the pointer, and where it is on the screen. It comes before following and before the anchors. */
  #pinned: { readonly card: Element; readonly top: number } | undefined;

  constructor(id: string) {
    this.#id = id;
  }

  /** Takes any scrolling by the reader since the last call. `hasEnd` is whether the list's end is in the document. */
  notice(view: HTMLElement, hasEnd: boolean): void {
    const moved = view.scrollTop - this.#top;
    if (moved === 0 || isHidden(view)) return;
    this.#top = view.scrollTop;
    // The browser scrolls up by itself when the list gets shorter or the view taller.
    if (this.#pinned && moved < 0 && spaceBelow(view) < ROUNDING_PX) return;
    this.#pinned = undefined;
    if (hasEnd && spaceBelow(view) < (moved > 0 ? AT_END_PX : ROUNDING_PX)) this.follow();
    else if (moved < 0 || this.boxId !== undefined) this.stay(view);
  }

  /** Keeps a card where it is on the screen, or with none lets it go. */
  pin(card?: Element): void {
    if (card !== this.#pinned?.card) this.#pinned = card && { card, top: card.getBoundingClientRect().top };
  }

  follow(): void {
    this.#pinned = undefined;
    this.boxId = undefined;
    this.opened = null;
    saveSpot(this.#id, undefined);
  }

  /** Holds what is in view now, and saves it. */
  stay(view: HTMLElement): void {
    saveSpot(this.#id, this.#hold(view));
  }

  /** Goes to a saved spot. It is not saved anew, since this list may have no row for its box. */
  returnTo(view: HTMLElement, row: HTMLElement, share: number): void {
    view.scrollTop = row.offsetTop + share * row.offsetHeight;
    this.#hold(view);
  }

  /** Centres a row or a card. One that is taller than the view is read from its top. A card opens and takes the focus. */
  present(view: HTMLElement, row: HTMLElement, hasEnd: boolean): void {
    this.#pinned = undefined;
    const offset = row.getBoundingClientRect().top - view.getBoundingClientRect().top;
    view.scrollTop += offset - Math.max(MARGIN_PX, (view.clientHeight - row.offsetHeight) / 2);
    row.querySelector('summary')?.focus({ preventScroll: true });
    if (hasEnd && spaceBelow(view) < ROUNDING_PX) this.follow();
    else this.stay(view);
    this.opened = row.querySelector<HTMLDetailsElement>('.call > details');
    if (this.opened) this.opened.open = true;
  }

  #hold(view: HTMLElement): Spot | undefined {
    const top = view.scrollTop;
    const rows = rowsIn(view);
    const first = rows.findIndex((row) => row.offsetTop + row.offsetHeight > top);
    this.#top = top;
    // Past the last row, the index is -1, and that row holds the place.
    this.#anchors = rows
      .slice(first)
      .slice(0, ANCHORS)
      .map((row) => ({ row, offset: row.offsetTop - top }));
    const [anchor] = this.#anchors;
    if (!anchor) return undefined;
    this.boxId = Number(anchor.row.dataset.box);
    return { boxId: this.boxId, share: -anchor.offset / Math.max(1, anchor.row.offsetHeight) };
  }

  /** Scrolls back to the place after a change of layout. */
  restore(view: HTMLElement): void {
    if (isHidden(view)) return;
    view.style.removeProperty('--reach');
    if (this.#pinned?.card.isConnected) {
      const top = Math.round(this.#pinned.card.getBoundingClientRect().top - this.#pinned.top + view.scrollTop);
      view.style.setProperty('--reach', `${top + view.clientHeight}px`);
      view.scrollTop = top;
      const openedPastEnd = this.opened?.open && spaceBelow(view) > AT_END_PX;
      if (this.boxId !== undefined || openedPastEnd) this.stay(view);
    } else if (this.boxId === undefined) {
      view.scrollTop = view.scrollHeight;
      if (this.opened?.open && this.opened.getBoundingClientRect().top < view.getBoundingClientRect().top) {
        this.opened.scrollIntoView();
        this.stay(view);
      }
    } else {
      const anchor = this.#anchors.find(({ row }) => row.isConnected);
      const top = anchor ? anchor.row.offsetTop - anchor.offset : view.scrollTop;
      // Any write to `scrollTop` cuts a smooth scroll short.
      if (Math.abs(top - view.scrollTop) >= 1) view.scrollTop = top;
    }
    this.#top = view.scrollTop;
  }
}

export function rowsIn(view: HTMLElement): HTMLElement[] {
  return [...view.querySelectorAll<HTMLElement>(':scope > .rows > [data-box]')];
}

function spaceBelow(view: HTMLElement): number {
  return view.scrollHeight - view.scrollTop - view.clientHeight;
}

/** A list that is covered has no layout, and reads as if it were scrolled to its top. */
export function isHidden(view: HTMLElement): boolean {
  return view.clientHeight === 0;
}
