import pLimit from 'p-limit';

/** Returns a function that runs `work` after any run that is under way. Callers who wait at the same time share one run. */
export function coalesced<T>(work: () => Promise<T>): () => Promise<T> {
  const oneAtATime = pLimit(1);
  let next: Promise<T> | undefined;
  return () => {
    next ??= oneAtATime(() => {
      next = undefined;
      return work();
    });
    return next;
  };
}
