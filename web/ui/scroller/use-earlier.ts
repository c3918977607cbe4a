import { useEffect, useState } from 'preact/hooks';

const RETRY_MS = 2000;

/** A history of which only the newest part is loaded. What shows it is rendered again when that part grows. */
export interface PagedHistory {
  readonly id: string;
  /** The first box that is loaded. At 1, all are. */
  readonly firstBoxId: number;
  /** The first box that has a row. If it comes before `firstBoxId`, the rows between the two are still missing. */
  readonly firstShownBoxId: number;
  /** Loads one more page, on the way back to a box. */
  loadTowards(boxId: number): Promise<void>;
}

/** Loads a history back to a box, a page at a time, for as long as that box is wanted. */
export function useEarlier(history: PagedHistory, boxId: number | undefined): 'loading' | 'failing' | undefined {
  const [failures, setFailures] = useState(0);
  const missing = boxId !== undefined && Math.max(1, boxId) < history.firstBoxId;
  useEffect(() => {
    if (!missing) return setFailures(0);
    const load = () =>
      history.loadTowards(boxId).then(
        () => setFailures(0),
        () => setFailures((count) => count + 1),
      );
    if (failures === 0) return void load();
    const timer = setTimeout(load, RETRY_MS);
    return () => clearTimeout(timer);
  }, [history, history.firstBoxId, missing, failures]);
  if (!missing) return undefined;
  return failures > 0 ? 'failing' : 'loading';
}
