import { isDeepStrictEqual } from 'node:util';
import type { Row } from '../base/row.js';
import type { ExchangeEnd } from '../base/seam.js';
import type { Ledger } from './ledger.js';

/** A copy that has been asked for, and what its source held at that moment. */
export interface Copying {
  readonly form: 'full' | 'plain' | 'fork';
  readonly source: Ledger;
  readonly boxCount: number;
  /** For a fork: its last box, if not the source's. */
  readonly at?: number;
  /** The source's own list, which may still grow, and how long it was. */
  readonly exchanges: readonly ExchangeEnd[];
  readonly exchangeCount: number;
}

/** A copy holds its source's history, starts quiet and, from a full export, keeps the end of each exchange. */
export function checkCopy(copy: Ledger, row: Row, copying: Copying): void {
  const { form, source, boxCount, at, exchanges, exchangeCount } = copying;
  const { history, control } = copy;
  const kept = at ?? boxCount;
  const isWhole = isDeepStrictEqual(history.slice(0, kept), source.history.slice(0, kept));
  copy.require(isWhole, 'copy', `it does not begin with the first ${kept} boxes of ${source.name}.`);
  const onlyCloses = at === undefined || history.slice(at).every(({ type }) => type === 'Tool Result');
  copy.require(onlyCloses, 'copy', `it goes on past box ${at}.`);
  const count = (type: string) => history.filter((box) => box.type === type).length;
  const isQuiet = !control.owed && !control.stall && control.calls.length === 0 && row.inbox.length === 0;
  copy.require(isQuiet && count('Tool Call') === count('Tool Result'), 'copy', 'it does not start quiet.');
  if (form !== 'full') return;
  const shared = Math.max(exchangeCount, row.exchanges.length - 1);
  const keepsEnds = isDeepStrictEqual(row.exchanges.slice(0, shared), exchanges.slice(0, shared));
  copy.require(keepsEnds, 'copy', `its exchanges do not end where those of ${source.name} do.`);
}
