/**
 * Runs `work` while the tab is visible. A browser has only six connections to a host, so streams left open by hidden
 * tabs would leave none for the visible one. Returns a function that ends it.
 */
export function whileVisible(work: (signal: AbortSignal) => Promise<void>): () => void {
  let running = new AbortController();
  const update = () => {
    running.abort();
    running = new AbortController();
    if (!document.hidden) void work(running.signal);
  };
  document.addEventListener('visibilitychange', update);
  update();
  return () => {
    document.removeEventListener('visibilitychange', update);
    running.abort();
  };
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
