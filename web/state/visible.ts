/**
 * Runs `work` each time that the tab comes into view, and aborts it when the tab is hidden. A browser allows six
 * connections to one gateway across all tabs, so streams in hidden tabs would starve the one in use.
 */
export function whileVisible(signal: AbortSignal, work: (signal: AbortSignal) => void): void {
  let current: AbortController | undefined;
  const check = (): void => {
    current?.abort();
    if (document.hidden || signal.aborted) return;
    current = new AbortController();
    work(current.signal);
  };
  document.addEventListener("visibilitychange", check, { signal });
  signal.addEventListener("abort", check);
  check();
}
